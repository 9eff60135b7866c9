package control

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shopFile is a tenant that a file gives, and the log of its service.
type shopFile struct {
	t   *testing.T
	s   *Service
	log strings.Builder
}

func newShopFile(t *testing.T, data string) *shopFile {
	f := &shopFile{t: t}
	f.s = must(Open(t.Context(), Options{Data: data, Logger: slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelWarn}))}))
	t.Cleanup(func() { _ = f.s.Close() })
	return f
}

func (f *shopFile) save(outcome string, hosts ...string) {
	f.t.Helper()
	put := site("shop", hosts...)
	put.Source = "shop.yaml"
	apply(f.t, f.s, puts(put), outcome)
}

func (f *shopFile) add(host string) {
	must(f.s.PutDomain(f.t.Context(), "shop", tenant.Domain{Host: host}, nil))
}

func (f *shopFile) has(hosts ...string) {
	f.t.Helper()
	d, _, err := f.s.Get(f.t.Context(), wire.TenantRef("shop"))
	if got := hostsOf(d); err != nil || !slices.Equal(got, hosts) {
		f.t.Errorf("the hosts are %q, %v; want %q", got, err, hosts)
	}
}

// lost checks the warning since the last call; "" stands for none.
func (f *shopFile) lost(what string) {
	f.t.Helper()
	if got := f.log.String(); what == "" && got != "" || what != "" && !strings.HasSuffix(got, "tenant=shop file=shop.yaml lost="+what+"\n") {
		f.t.Errorf("the log is %q, want the loss of %q", got, what)
	}
	f.log.Reset()
}

func TestAddedDomainsOutlastTheFilesEdits(t *testing.T) {
	data := t.TempDir()
	f := newShopFile(t, data)
	f.save("created", "a.test")
	f.add("x.test")
	f.add("y.test")
	f.add("z.test")
	check(t, f.s.Close())

	f = newShopFile(t, data)
	f.save("updated", "b.test")
	f.has("b.test", "x.test", "y.test", "z.test")
	must(f.s.DeleteDomain(t.Context(), "shop", "y.test", nil))
	f.save("unchanged", "b.test", "x.test")
	f.save("updated", "c.test")
	f.has("c.test", "z.test")
	f.lost("")

	apply(t, f.s, wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("shop")}}, "deleted")
	f.lost("z.test")
	f.save("created", "c.test", "z.test")
	f.save("updated", "c.test")
	f.has("c.test")
}

func TestOverwrittenEditsAreLogged(t *testing.T) {
	f := newShopFile(t, t.TempDir())
	apply(t, f.s, puts(site("shop", "api.test")), "created")
	f.save("updated", "a.test", "b.test")
	f.lost("domains")

	edited := site("shop", "a.test", "b.test")
	edited.Document.Origins[0].URL = "http://127.0.0.1:9001"
	apply(t, f.s, puts(edited), "updated")
	must(f.s.DeleteDomain(t.Context(), "shop", "b.test", nil))
	f.lost("")
	f.save("updated", "a.test", "b.test", "c.test")
	f.lost(`"origins, b.test"`)
	f.save("updated", "a.test")
	f.lost("")
}

func TestRefusalNamesAFieldOnce(t *testing.T) {
	if got := refuse(Invalid, "domains[0].cert", "cert: not PEM").Error(); got != "domains[0].cert: not PEM" {
		t.Error(got)
	}
}
