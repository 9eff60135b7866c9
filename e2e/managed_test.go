package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestManagedRules(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	t.Cleanup(origin.Close)
	document := func(name, settings string) string {
		return fmt.Sprintf("---\nname: %s\ndomains: %[1]s.test\norigins: %s\nwaf:\n  managed: %s\n", name, origin.URL, settings)
	}
	// One worker, so that the tenants share its compiled rules.
	e := startEdge(t, document("stock", "OWASP")+document("open", "off")+document("editor", "{exclusions: {field: json, name: post.body}}"),
		"--workers", "1", "--shard-size", "1")
	const script, injection = `{"post":{"body":"<script>alert(1)</script>"}}`, "/?q=1%27%20or%201%3D1--"

	for _, http2 := range []bool{false, true} {
		client := e.client(http2)
		for _, c := range []struct {
			method, url, kind, body string
			status                  int
		}{
			{"GET", "stock.test/?q=shoes", "", "", 200},
			{"GET", "stock.test" + injection, "", "", 403},
			{"GET", "open.test" + injection, "", "", 200},
			{"DELETE", "stock.test/items/7", "", "", 200},
			{"PATCH", "stock.test/items/7", "application/merge-patch+json", `{"size":3}`, 200},
			{"POST", "stock.test/", "application/x-www-form-urlencoded", "file=" + url.QueryEscape("../../etc/passwd"), 403},
			{"POST", "editor.test/", "application/json", script, 200},
			{"POST", "stock.test/", "application/json", script, 403},
			{"POST", "editor.test/", "application/json", strings.Replace(script, "body", "title", 1), 403},
		} {
			request, err := http.NewRequestWithContext(t.Context(), c.method, "https://"+c.url, strings.NewReader(c.body))
			testkit.Check(t, err)
			if c.kind != "" {
				request.Header.Set("Content-Type", c.kind)
			}
			response, err := client.Do(request)
			if got := readReply(t, response, err); got.StatusCode != c.status || c.status == 200 && got.Text != c.body {
				t.Errorf("%s %s over %s: got %d %q, want %d", c.method, c.url, got.Proto, got.StatusCode, got.Text, c.status)
			}
		}
	}

	text, _ := e.cli("explain", "http://stock.test"+injection)
	lift := regexp.MustCompile(`exclusions: \[.*\]`).FindString(text)
	if lift == "" {
		t.Fatalf("explain suggests no exclusion:\n%s", text)
	}
	e.write("tenants.yaml", document("stock", "{"+lift+"}"))
	testkit.Eventually(t, "the exclusion to hold", func() bool { return e.get("http://stock.test"+injection).StatusCode == 200 })
}
