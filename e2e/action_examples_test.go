package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// startActionExamples runs examples/actions, with origins that say who they are and what
// the scripts told them. It returns the token that the tenant file suggests.
func startActionExamples(t *testing.T) (e *edge, token string) {
	origin := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Powered-By", "test")
			w.Header().Set("Referrer-Policy", "no-referrer")
			_, _ = fmt.Fprintf(w, "origin=%s group=%s score=%s user=%s", name, r.Header.Get("X-Group"), r.Header.Get("X-Scanner-Score"), r.Header.Get("X-User"))
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	e = newEdge(t, "--geoip", conditionsGeoIP(t), "--trusted-proxies", "127.0.0.1")
	testkit.Check(t, os.CopyFS(e.Tenants, os.DirFS("../examples/actions")))
	file, err := os.ReadFile(filepath.Join(e.Tenants, "actions.yaml"))
	testkit.Check(t, err)
	e.write("actions.yaml", strings.NewReplacer("127.0.0.1:9000", origin("a"), "127.0.0.1:9001", origin("b"), "home.DE", "home.SE").Replace(string(file)))
	e.start()
	return e, regexp.MustCompile(`eyJ\S+`).FindString(string(file))
}

func TestActionExamples(t *testing.T) {
	t.Parallel()
	e, token := startActionExamples(t)
	client := e.client(true)
	get := func(path string, header http.Header) reply {
		request, err := http.NewRequest(http.MethodGet, "https://actions.localhost"+path, nil)
		testkit.Check(t, err)
		request.Header = header
		response, err := client.Do(request)
		return readReply(t, response, err)
	}
	browser := http.Header{"Cookie": {"x=1; group=b"}, "User-Agent": {"Mozilla/5.0"}, "Accept-Language": {"en"}}
	for _, c := range []struct {
		path   string
		header http.Header
		want   string
	}{
		{"/?q=1", http.Header{"X-Forwarded-For": {"192.0.2.7"}}, "302 /de/?q=1"},
		{"/", http.Header{}, "302 /en/"},
		{"/?stay", browser, "200 origin=b group=b score=0.02 user="},
		{"/shop", http.Header{"Cookie": {"group=a"}}, "200 origin=a group=a score=0.23 user="},
		{"/%2eenv", http.Header{}, "403 "},
		{"/api/me", http.Header{"X-User": {"admin"}}, "401 This needs a valid token."},
		{"/api/me", http.Header{"Authorization": {"Bearer " + token + "A"}}, "401 This needs a valid token."},
		{"/api/me", http.Header{"Authorization": {"Bearer " + token}, "X-User": {"admin"}}, "200 origin=. group= score= user=user-7$"},
	} {
		r := get(c.path, c.header)
		got := fmt.Sprint(r.StatusCode, " ", r.Header.Get("Location"), r.Text)
		if !regexp.MustCompile("^" + strings.ReplaceAll(c.want, "?", `\?`)).MatchString(got) {
			t.Errorf("%s with %v: got %q, want %q", c.path, c.header, got, c.want)
		}
	}

	first := get("/shop", http.Header{})
	if len(first.Cookies()) != 1 {
		t.Fatalf("a new visitor got the cookies %v", first.Cookies())
	}
	group := first.Cookies()[0].Value
	again := get("/shop", http.Header{"Cookie": {"group=" + group}})
	if want := "origin=" + group + " group=" + group; !strings.HasPrefix(first.Text, want) || !strings.HasPrefix(again.Text, want) || len(again.Cookies()) > 0 {
		t.Errorf("in group %s, a visitor got %q, and then %q with %v", group, first.Text, again.Text, again.Cookies())
	}
	for name, want := range map[string]string{
		"X-Content-Type-Options": "nosniff", "Strict-Transport-Security": "max-age=86400", "Referrer-Policy": "no-referrer", "X-Powered-By": "",
		"Vary": "Cookie",
	} {
		checkSame(t, name, again.Header.Get(name), want)
	}
}
