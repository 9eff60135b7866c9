package finder

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// With no time at all, each page is one step. The pages still hold every match once.
func TestPagesThatRunOutOfTime(t *testing.T) {
	folder := t.TempDir()
	s, err := store.Open(t.Context(), filepath.Join(folder, "db"), filepath.Join(folder, "key"))
	testkit.Check(t, err)
	defer s.Close()
	const tenants, hostsEach = 30, stepRows / 25
	all := map[string][]string{}
	testkit.Check(t, s.Write(t.Context(), func(tx *store.Tx) error {
		for i := range tenants {
			name := fmt.Sprint("t", i)
			for j := range hostsEach {
				host := fmt.Sprintf("h%03d.%d.example", j, i)
				all[name] = append(all[name], host)
				testkit.Check(t, tx.SaveDomain(new(store.Domain), &store.Domain{Host: host, Tenant: name}, store.DomainTally{}))
			}
			_, err := tx.Append(store.Revision{Ref: wire.TenantRef(name), Body: []byte("{}"), Hosts: all[name]})
			testkit.Check(t, err)
		}
		return nil
	}))
	for text, leastPages := range map[string]int{"nowhere": 5, "326.2": 6, "29": 5, "t1": 5} {
		var got, want []string
		for name, hosts := range all {
			if strings.Contains(name+" "+strings.Join(hosts, " "), text) {
				want = append(want, name)
			}
		}
		pages := 0
		for page := (wire.TenantPage{}); pages == 0 || page.Next != ""; pages++ {
			testkit.Check(t, s.Read(t.Context(), func(tx *store.Tx) (err error) {
				page, err = Page(tx, Query{Kind: wire.KindTenant, Text: text, After: page.Next, Limit: 7})
				return err
			}))
			for _, item := range page.Items {
				got = append(got, item.Name)
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || pages < leastPages {
			t.Errorf("%q: got %v in %d pages, want %v", text, got, pages, want)
		}
	}
}

func FuzzPasses(f *testing.F) {
	f.Add("https://a:b@Bücher.example:80/x", "2/a/b")
	f.Fuzz(func(t *testing.T, text, after string) {
		passes := passesFor(wire.KindTenant, text)
		if at, err := parsePlace(after, len(passes)); err == nil && at.pass >= len(passes) {
			t.Errorf("%q is past the %d passes", after, len(passes))
		}
	})
}
