package explain_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/edge/explain"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Explaining is serving, so these are the tests of what rules do, too.

var stage explain.Stage

func imageOf(t testing.TB, text string) []byte {
	t.Helper()
	name := filepath.Join(t.TempDir(), "a.yaml")
	testkit.Check(t, os.WriteFile(name, []byte(text), 0o600))
	file := tenant.ReadFile(name)
	if len(file.Errors) > 0 {
		t.Fatal(file.Errors)
	}
	data, err := translate.Sketch(&file.Documents[0].Document, 1)
	testkit.Check(t, err)
	return data
}

// site is a tenant at a.test with one route, and the rule sets s and t.
func site(t testing.TB, route, s string, others ...string) []byte {
	t.Helper()
	return imageOf(t, fmt.Sprintf(`
domains: a.test
origin_groups:
  default: {origins: [{url: "http://web:81", host_header: web.internal}, {url: "http://spare:81", priority: 2}]}
  both: {origins: ["http://plain:81", "https://secure:444"]}
  usual: {origins: "http://usual"}
routes: {rule_sets: [s, t], %s}
rule_sets: {s: %s, t: [%s]}`, route, s, strings.Join(others, ",")))
}

func ask(t testing.TB, data []byte, url string, headers ...string) *wire.Explanation {
	t.Helper()
	e, err := stage.Explain(data, wire.ExplainRequest{URL: url, Headers: headers})
	testkit.Check(t, err)
	return e
}

func values(lines []wire.HeaderLine, name string) string {
	var found []string
	for _, line := range lines {
		if strings.EqualFold(line.Name, name) {
			found = append(found, line.Value)
		}
	}
	return strings.Join(found, "|")
}

// outcome is the origin's target, or the status and Location.
func outcome(e *wire.Explanation) string {
	if e.Forward != nil {
		return e.Forward.Target
	}
	return strings.TrimSpace(fmt.Sprint(e.Response.Status, " ", values(e.Response.Headers, "Location")))
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200q, want %q", what, got, want)
	}
}

func TestRewritesAndRedirects(t *testing.T) {
	const app, oldToNew = "paths: /app/*", "rewrite: {source: /old/, destination: /new/}"
	for _, c := range []struct{ route, action, url, want string }{
		{app, oldToNew, "a.test/app/old/x?q=1", "/app/new/x?q=1"},
		{app, oldToNew, "a.test/App/OLD/%41/b%2fc/", "/App/new/%41/b%2fc/"},
		{app, oldToNew, "a.test/app/old/", "/app/new/"},
		{app, oldToNew, "a.test/app/old", "/app/old"},
		{app, oldToNew, "a.test/app/y/../old/z/../x", "/app/new/x"},
		{app, oldToNew, "a.test/app/other/old/x", "/app/other/old/x"},
		{app + ", origin_path: /", oldToNew, "a.test/app/old/x", "/new/x"},
		{app + ", origin_path: /v2", oldToNew, "a.test/app/x", "/v2/x"},
		{app, "rewrite: {source: /old/, destination: /new/, preserve: false}", "a.test/app/old/x", "/app/new/"},
		{app, "rewrite: {source: /old, destination: /new}", "a.test/app/%6flder/x", "/app/newer/x"},
		{app, "rewrite: {source: /old, destination: /new/}", "a.test/app/old/x", "/app/new/x"},
		{app, "rewrite: {source: /old, destination: /new/}", "a.test/app/old../secret", "400"},
		{app, "rewrite: {destination: /new}", "a.test/app/x", "/app/new/x"},
		{app, "rewrite: {destination: /new}", "a.test/app/", "/app/new"},
		{"paths: /*", "rewrite: {source: /api/, destination: /}", "a.test/api/x", "/x"},
		{"paths: /a", "rewrite: {destination: /b}", "a.test/a", "/a/b"},
		{app + ", origin_path: /v1", `rewrite: "/v2/{url_path:seg2}"`, "a.test/app/old/x?q", "/v2/x?q"},
		{app, `rewrite: "/index.php?page={url_path}"`, "a.test/app/x?q", "/index.php?page=app/x"},
		{app + ", origin_path: /", `rewrite: {query: ""}`, "a.test/app/x?q", "/x"},
		{app, `rewrite: {query: "{query_string}&v=2"}`, "a.test/app/x?q=1", "/app/x?q=1&v=2"},
		{app, `rewrite: "/{url_path}/{url_path}"`, "a.test/app/" + strings.Repeat("x", 20<<10), "414"},

		{"", `redirect: {status: 301, path: "/new/{url_path:seg1}"}`, "a.test/old/b/c?q", "301 https://a.test/new/b?q"},
		{"", `redirect: {host: "www.{hostname}", fragment: top}`, "http://a.test:8080/x", "302 http://www.a.test/x#top"},
		{"", `redirect: {protocol: https}`, "http://a.test:8080/x?q", "302 https://a.test:8443/x?q"},
		{"", `redirect: {protocol: http}`, "https://a.test:8443/x", "302 http://a.test:8080/x"},
		{"", `redirect: {protocol: HttpsOnly, query: ""}`, "http://a.test/x?q", "302 https://a.test/x"},
		{"", `redirect: {query: "?a=1"}`, "a.test/x?q", "302 https://a.test/x?a=1"},
		{"", `redirect: "http://b.test:81"`, "a.test/x?q", "302 http://b.test:81/x?q"},
		{"", `redirect: "/y?"`, "a.test/x?q", "302 https://a.test/y"},
		{"", `redirect: {path: "{url_path:seg1:9}"}`, "a.test/x//b.test/", "302 https://a.test/b.test/"},
		{"", `redirect: {path: "/{url_path}/{url_path}"}`, "a.test/" + strings.Repeat("x", 20<<10), "414"},
		{"https_redirect: true", `respond: {status: 403}`, "http://a.test/x", "307 https://a.test/x"},
		{"https_redirect: true", `respond: {status: 403}`, "https://a.test/x", "403"},
	} {
		same(t, c.action+" on "+c.url[:min(len(c.url), 50)], outcome(ask(t, site(t, c.route, "{then: {"+c.action+"}}"), c.url)), c.want)
	}
}

func TestHeaderChanges(t *testing.T) {
	e := ask(t, site(t, "", `{then: [
  {request_header: {set: X-Set, value: "{client_ip}"}}, {request_header: {delete: X-Gone}}, {request_header: {delete: X-Forwarded-For}},
  {request_header: {append: X-List, value: ", b"}}, {request_header: {append: X-List, value: "{http_method}"}},
  {request_header: {append: X-New, value: " a "}}, {request_header: {add: X-Two, value: b}},
  {request_header: {set: X-Seen, value: "{http_req_header_x-set}"}}, {request_header: {set: Host, value: "{hostname}.internal"}}]}`),
		"a.test", "x-set: own", "X_Set: sly", "X-Gone: 1", "X-Gone: 2", "X-List: 0", "X-List: a", "X-Two: a")
	for name, want := range map[string]string{
		"X-Set": "192.0.2.1", "X_Set": "", "X-Gone": "", "X-Forwarded-For": "", "X-List": "0|a, bGET", "X-New": "a", "X-Two": "a|b", "X-Seen": "own",
	} {
		same(t, name, values(e.Forward.Headers, name), want)
	}
	same(t, "Host", e.Forward.Origins[0].Host, "a.test.internal")

	e = ask(t, site(t, `respond: {headers: {Set-Cookie: a=1, X-Old: x}}`, `{then: [
  {response_header: {append: Set-Cookie, value: b=2}}, {response_header: {append: Set-Cookie, value: "; Secure"}},
  {response_header: {delete: X-Old}}, {response_header: {set: X-New, value: "{http_resp_header_x-old}"}}, {response_header: {delete: X-Request-Id}}]}`), "a.test")
	for name, want := range map[string]string{"Set-Cookie": "a=1; Secure|b=2; Secure", "X-Old": "", "X-New": "x", "X-Request-Id": ""} {
		same(t, name, values(e.Response.Headers, name), want)
	}

	big := "X-Big: " + strings.Repeat("x", 40<<10)
	for action, want := range map[string]string{"request_header": "431", "response_header": "502"} {
		twice := fmt.Sprintf(`{then: {%s: {set: X-A, value: "{http_req_header_x-big}{http_req_header_x-big}"}}}`, action)
		same(t, action, outcome(ask(t, site(t, "", twice), "a.test", big)), want)
	}
}

func TestLoopsAreFoundWithoutVia(t *testing.T) {
	data := site(t, "", "{then: {request_header: {delete: Via}}}")
	var carried []string
	for range 20 {
		e := ask(t, data, "a.test", carried...)
		if e.Forward == nil {
			same(t, "the answer", outcome(e), "502")
			return
		}
		carried = nil
		for _, line := range e.Forward.Headers {
			carried = append(carried, line.Name+": "+line.Value)
		}
	}
	t.Error("the request goes round for ever")
}

func FuzzExplain(f *testing.F) {
	data := site(f, "paths: /a/*", `[{when: {field: header, name: Away, exists: true}, then: {redirect: {protocol: http, path: "/{url_path:seg1}"}}},
  {then: {rewrite: {source: /b/c, destination: /d/}}}]`)
	f.Add("https://u@a.test:8443/a/b;x/%63d/../ce?f#g", "Away: 1")
	f.Add(`a.test/A//b\c%2f.`, "Host: A.test.")
	f.Fuzz(func(t *testing.T, url, header string) {
		e, err := stage.Explain(data, wire.ExplainRequest{URL: url, Headers: []string{header}})
		if err != nil && !wire.IsStatus(err, 422) || err == nil && e.Forward != nil && message.CheckTarget(nil, []byte(e.Forward.Target)) != nil {
			t.Errorf("got %+v, %v", e, err)
		}
	})
}

func TestOrderAndOverrides(t *testing.T) {
	data := site(t, "cache: true", `[
  {then: [{origin_group: usual}, {compress: true}, {rewrite: /first}]},
  {name: match, when: {field: header, name: X-Match, exists: true}, then: [{origin_group: {name: both, protocol: match}}, {cache: false}], stop: true},
  {when: {field: path, equals: /away}, then: {redirect: /}}]`,
		`{when: {field: path, equals: /first}, then: {respond: {status: 500}}}`,
		`{then: [{origin_group: {name: usual, protocol: https}}, {rewrite: {query: last}}]}`)
	summary := func(e *wire.Explanation) (text string) {
		for _, rule := range e.Rules {
			text += rule.Result[:1]
		}
		if e.Forward != nil {
			text += fmt.Sprint(" ", len(e.Forward.Origins), " ", e.Forward.Origins[0].URL)
		}
		return fmt.Sprint(text, " ", outcome(e), " ", e.Cache.Enabled, e.Compression.Enabled)
	}
	same(t, "to the end", summary(ask(t, data, "a.test/x")), "mnnnm 1 https://usual:443 /first?last true true")
	same(t, "a redirect", summary(ask(t, data, "a.test/away")), "mnmss 302 https://a.test/ true true")
	same(t, "a plain stop", summary(ask(t, data, "http://a.test/x", "X-Match: 1")), "mmsss 1 http://plain:81 /first false true")
	e := ask(t, data, "a.test/x", "X-Match: 1")
	same(t, "a secure stop", summary(e), "mmsss 1 https://secure:444 /first false true")
	same(t, "the cache's rule", e.Cache.Rule, "s/match")
	same(t, "why skipped", e.Rules[4].Why, "s/match stops the run")
	if why := ask(t, data, "a.test/x").Rules[2].Why; !strings.Contains(why, "path") || !strings.Contains(why, "away") {
		t.Errorf("why not: %s", why)
	}
}

func TestErrorPages(t *testing.T) {
	data := imageOf(t, `
domains: a.test
routes:
  - {paths: /ruled/*, rule_sets: s}
  - {paths: /down, respond: {status: 503, headers: {Retry-After: "9"}}, fault: crash}
  - {paths: /own, respond: {status: 503, body: own}}
rule_sets: {s: {then: {response_header: {set: X-Rule, value: "1"}}}}
error_pages:
  - {status: 404, body: "p {color: red} {status} {reason} {error} {url_path} {other}"}
  - {body: '{"path": "{url_path}", "host": "{hostname}"}'}`)
	r := ask(t, data, `a.test/<"'&>`).Response
	same(t, "HTML", r.Body, "p {color: red} 404 Not Found destination_not_found &lt;&#34;&#39;&amp;&gt; {other}")
	same(t, "its type", values(r.Headers, "Content-Type"), "text/html; charset=utf-8")
	if !strings.Contains(values(r.Headers, "Proxy-Status"), "destination_not_found") {
		t.Errorf("no Proxy-Status in %v", r.Headers)
	}
	same(t, "rules on an error", values(ask(t, data, "a.test/ruled/").Response.Headers, "X-Rule"), "1")
	r = ask(t, data, `a.test/"/../down`).Response
	same(t, "JSON", r.Body, `{"path": "\u0022/../down", "host": "a.test"}`)
	same(t, "its headers", values(r.Headers, "Content-Type")+values(r.Headers, "Retry-After"), "application/json9")
	same(t, "a body of its own", ask(t, data, "a.test/own").Response.Body, "own")
	same(t, "gRPC", values(ask(t, data, "a.test/x", "Content-Type: application/grpc").Response.Headers, "Content-Type"), "text/plain; charset=utf-8")
}

func TestRequestsThatNoClientCouldSend(t *testing.T) {
	data := site(t, "", "[]")
	for _, request := range []wire.ExplainRequest{
		{}, {URL: "/path"}, {URL: "*.a.test"}, {URL: "ftp://a.test"}, {URL: "a.test/\x01"}, {URL: "a.test", Method: "A B"}, {URL: "a.test", ClientIP: "x"},
		{URL: "a.test", Headers: []string{"no colon"}}, {URL: "a.test", Headers: []string{"A: b\nc"}}, {URL: "a.test", TLSVersion: "1.0"},
	} {
		if _, err := stage.Explain(data, request); !wire.IsStatus(err, 422) {
			t.Errorf("%+v: got %v", request, err)
		}
	}
}

func TestNoRequestChangesTheStructureOfWhatRulesMake(t *testing.T) {
	const all = "{http_req_arg_a}{http_req_header_x-a}{url_path:seg-1}"
	data := site(t, "paths: /*", strings.ReplaceAll(`[
  {when: {field: header, name: X-Away, exists: true}, then: {redirect: {host: "x.ALL", path: "/to/ALL", query: "q=ALL", fragment: "ALL"}}},
  {then: [{request_header: {set: X-Out, value: "ALL"}}, {rewrite: {source: /a, destination: "/jail/ALL/", query: "q=ALL"}}]}]`, "ALL", all))
	parts := []string{"/", ".", "..", "%2e", "%2f", `\`, ";", "a", "%0d%0a", "%00", "%23", "%3f", "%", "&", "@", ":", "é", "%20"}
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() (text string) {
		for range random.IntN(6) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 1000 {
		target, header := "a.test/a"+noise()+"?a="+noise(), "X-A: "+noise()+"?# x"[random.IntN(4):]
		if r := ask(t, data, target, header, "X-Away: 1").Response; r.Status == 302 {
			location := values(r.Headers, "Location")
			if u, err := url.Parse(strings.ReplaceAll(location, "%", "%25")); err != nil || !strings.HasPrefix(u.Host, "x.") || u.User != nil ||
				!strings.HasPrefix(u.Path, "/to/") || strings.Contains(u.RawQuery, "&") {
				t.Fatalf("%q with %q went to %q", target, header, location)
			}
		}
		e := ask(t, data, target, header)
		if e.Forward == nil || !slices.ContainsFunc(e.Rules[1].Actions, func(a wire.ExplainedAction) bool { return a.Action == "rewrite" && a.Detail == "" }) {
			continue
		}
		made, query, _ := strings.Cut(e.Forward.Target, "?")
		widest := path.Clean(strings.NewReplacer("%2e", ".", "%2E", ".", "%2f", "/", "%2F", "/", `\`, "/", "%5C", "/").Replace(made))
		if message.CheckTarget(nil, []byte(e.Forward.Target)) != nil || !strings.HasPrefix(widest+"/", "/jail/") || strings.Contains(query, "&") ||
			!httpguts.ValidHeaderFieldValue(values(e.Forward.Headers, "X-Out")) {
			t.Fatalf("%q with %q became %q, %q", target, header, e.Forward.Target, values(e.Forward.Headers, "X-Out"))
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/rules.md")
	testkit.Check(t, err)
	for _, example := range strings.Split(string(manual), "```yaml\n")[1:] {
		example, _, _ = strings.Cut(example, "```")
		ask(t, imageOf(t, example), "shop.example.com")
	}
}
