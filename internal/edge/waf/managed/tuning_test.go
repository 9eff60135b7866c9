package managed_test

import (
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

const (
	injection = "1%27%20or%201=1--"
	formType  = "Content-Type: application/x-www-form-urlencoded"
	jsonType  = "Content-Type: application/json"
)

func builtinSet(t testing.TB) *managed.Set {
	set, err := managed.Builtin().Get()
	testkit.Check(t, err)
	return set
}

// tuned loads the settings under managed, from a tenant file.
func tuned(t testing.TB, settings string) *managed.Tuning {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop.yaml")
	testkit.Check(t, os.WriteFile(path, []byte("domains: shop.test\norigins: http://origin.test\nwaf: {managed: {"+settings+"}}\n"), 0o600))
	file := tenant.ReadFile(path)
	if len(file.Errors) > 0 {
		t.Fatalf("%s: %v", settings, file.Errors)
	}
	data, err := translate.Image(&file.Documents[0].Document, translate.Inputs{Version: 1})
	testkit.Check(t, err)
	img, err := image.Open(data)
	testkit.Check(t, err)
	var source fb.Managed
	img.Tunings(&source, 0)
	tuning, err := managed.NewTuning(&img.Tenant, &source, func(int) {})
	testkit.Check(t, err)
	return tuning
}

// sent makes a request of a line such as "GET /", header lines, an empty line and a body.
func sent(text string) *managed.Request {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := append(strings.Split(head, "\n"), "Host: shop.test", "User-Agent: Mozilla/5.0", "Accept: */*")
	if body != "" {
		lines = append(lines, "Content-Length: "+strconv.Itoa(len(body)))
	}
	method, target, _ := strings.Cut(lines[0], " ")
	s := &match.Subject{Request: match.Request{
		Method: []byte(method), Target: []byte(target), Host: []byte("shop.test"), Version: "1.1", Client: netip.MustParseAddr("192.0.2.1"),
	}}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		s.Header = append(s.Header, match.Field{Name: []byte(name), Value: []byte(value)})
	}
	return &managed.Request{Subject: s, Body: []byte(body)}
}

func verdictOn(t testing.TB, set *managed.Set, tuning *managed.Tuning, request string) managed.Verdict {
	t.Helper()
	var i managed.Inspection
	defer i.Reset()
	testkit.Check(t, i.Request(set, tuning, sent(request)))
	v := i.Verdict
	v.Matches, v.Rules = slices.Clone(v.Matches), slices.Clone(v.Rules)
	return v
}

// brief reads "block 5: 942100+5 query_param q".
func brief(v managed.Verdict) string {
	text := fmt.Sprintf("%s %d:", map[bool]string{true: "block", false: "pass"}[v.Blocked], v.Score)
	for _, m := range v.Matches {
		text += strings.TrimRight(fmt.Sprintf(" %d+%d %s %s", m.Rule, m.Score, m.Field, m.Name), " ")
	}
	return text
}

// The cases share one Set and its pooled transactions, and each is followed by an untuned
// request, so a tuning that outlived its request would show.
func TestTunings(t *testing.T) {
	const (
		query, form = "GET /?q=" + injection, "POST /\n" + formType + "\n\nq=" + injection
		cookie      = "GET /\nCookie: Pref_1=1' or 1=1--"
		nested      = "POST /\n" + jsonType + "\n\n" + `{"items":[{"note":"1' or 1=1--"}]}`
		broken      = "POST /\n" + jsonType + "\n\n{]"
		caught      = "block 5: 942100+5 query_param q"
		clean       = "pass 0:"
	)
	set, plain := builtinSet(t), tuned(t, "")
	for _, c := range []struct{ settings, request, want string }{
		{"", "GET /?q=shoes", clean},
		{"threshold: 6", query, "pass 5: 942100+5 query_param q"},
		{"paranoia: 2", "GET /?q=http://other.test/", "block 5: 931130+5 query_param q"},
		{"log_paranoia: 2", "GET /?q=http://other.test/", "pass 0: 931130+0 query_param q"},

		{"overrides: {rules: 942100, do: off}", query, clean},
		{"overrides: {rules: 1-999999, do: log}", query, "pass 0: 942100+0 query_param q"},
		{"overrides: {rules: 'tag:attack-sqli', do: off}", query, clean},
		{"overrides: {rules: xss, do: off}", query, caught},
		{"overrides: [{rules: SQLi, do: off}, {rules: 942100, do: score}]", query, caught},
		{"threshold: 99, overrides: {rules: sqli, do: block}", query, caught},
		{"overrides: {rules: sqli, do: off, when: {field: path, equals: /}}", query, clean},
		{"overrides: {rules: sqli, do: off, when: {field: path, equals: /other}}", query, caught},
		{"", "GET /?" + strings.Repeat("a&", 999) + "b", clean},
		{"", "GET /?" + strings.Repeat("a&", 1000) + "q=" + injection, "block 0: 200004+0 url"},
		{"", "POST /\nContent-Type: text/plain\n\n1' or 1=1--", "block 5: 942100+5 post_arg body"},
		{"", broken, "block 0: 200002+0 body"},
		{"overrides: {rules: parsing, do: log}", broken, "pass 0: 200002+0 body"},

		{"exclusions: {field: query_param, name: q}", query, clean},
		{"exclusions: {field: query_param, name: Q}", query, caught},
		{"exclusions: {field: query_param, name: '.'}", query, caught},
		{"exclusions: {field: query_param, name: q, rules: xss}", query, caught},
		{"exclusions: {field: query_param, name: q, when: {field: method, equals: POST}}", query, caught},
		{"exclusions: {field: query_param, name: r}", query + "&r=" + injection, caught},
		{"exclusions: {field: post_arg, name: q}", query, caught},
		{"exclusions: {field: post_arg, name: q}", form, clean},
		{"exclusions: {field: post_arg, name: q}", "POST /?q=" + injection + "\n" + formType + "\n\nq=1", "block 5: 942100+5 arg q"},
		{"exclusions: {field: arg}", form, clean},
		{"exclusions: {field: arg}", "GET /?1%27%20or%20%271%27%3D%271=x", "block 5: 942100+5 arg_name 1' or '1'='1"},
		{"", nested, "block 5: 942100+5 json items.note"},
		{"exclusions: {field: json, name: items.note}", nested, clean},
		{"exclusions: {field: json, ends_with: .note}", nested, clean},
		{"exclusions: {field: json, name: note}", nested, "block 5: 942100+5 json items.note"},
		{"exclusions: {field: cookie, begins_with: PREF_}", cookie, clean},
		{"exclusions: {field: cookie, contains: [x, ef]}", cookie, clean},
		{"exclusions: {field: header}", cookie, "block 5: 942100+5 cookie Pref_1"},
		{"exclusions: {field: header}", nested, "block 5: 942100+5 json items.note"},

		{"", "DELETE /a", clean},
		{"strict: true", "DELETE /a", "block 5: 911100+5 method"},
		{"methods: [default, propfind]", "PROPFIND /a", clean},
		{"methods: GET", "DELETE /a", "block 5: 911100+5 method"},
		{"", "GET /socket\nConnection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", clean},
		{"", "PATCH /a\nContent-Type: application/merge-patch+json; charset=utf-8\n\n{}", clean},
		{"", "PUT /a\n" + jsonType + "\nProxy: a\n\n{}", "block 5: 920450+5 header_name Proxy"},
		{"", "POST /a\nContent-Type: text/x-odd\n\nhello", "block 5: 920420+5 header Content-Type"},
		{"content_types: Text/*", "POST /a\nContent-Type: text/x-odd\n\nhello", clean},
	} {
		if got := brief(verdictOn(t, set, tuned(t, c.settings), c.request)); got != c.want {
			t.Errorf("{%s} on %q:\n got %s\nwant %s", c.settings, c.request, got, c.want)
		}
		if got := brief(verdictOn(t, set, plain, query)); got != caught {
			t.Errorf("after {%s}, another tenant got %s", c.settings, got)
		}
	}
}

func TestResponses(t *testing.T) {
	const leak = "You have an error in your SQL syntax; check the manual that corresponds to your MySQL server version"
	for _, c := range []struct{ settings, kind, body, want string }{
		{"responses: true", "text/html; charset=utf-8", "<p>Hello", "pass 0:"},
		{"responses: true", "text/html; charset=utf-8", leak, "block 5: 951230+5 response_body"},
		{"responses: true", "image/png", leak, "pass 0:"},
		{"responses: true, overrides: {rules: leaks, do: log}", "text/plain", leak, "pass 0: 951230+0 response_body"},
		{"responses: true, exclusions: {rules: 951230, field: response_body}", "text/plain", leak, "pass 0:"},
	} {
		var i managed.Inspection
		testkit.Check(t, i.Request(builtinSet(t), tuned(t, c.settings), sent("GET /")))
		testkit.Check(t, i.Response(200, []match.Field{{Name: []byte("Content-Type"), Value: []byte(c.kind)}}, []byte(c.body)))
		if got := brief(i.Verdict); got != c.want {
			t.Errorf("{%s} on %s: got %s, want %s", c.settings, c.kind, got, c.want)
		}
		i.Reset()
	}
}

// Each round lifts half of the matches, until the request is clean.
func TestLiftsLift(t *testing.T) {
	set, rounds := builtinSet(t), 0
	attacks := rapid.SampledFrom([]string{"1' or 1=1--", "<script>alert(1)</script>", "../../etc/passwd", ";cat /etc/passwd", "http://10.0.0.1/a?", "${jndi:ldap://a}", "plain"})
	names := rapid.SampledFrom([]string{"q", "Q", "a.b", "null", "007", "*", "a, b: [c]", `"`, "é\n", "\xff", strings.Repeat("é", 100), "<script>"})
	count := 12
	if testkit.Race {
		count = 2
	}
	requests := rapid.Custom(func(r *rapid.T) string {
		pair := func() string {
			return url.QueryEscape(names.Draw(r, "name")) + "=" + url.QueryEscape(attacks.Draw(r, "value"))
		}
		return rapid.SampledFrom([]string{
			"GET /?" + pair() + "&" + pair(), "TRACE /" + url.PathEscape(attacks.Draw(r, "path")), "GET /\nReferer: " + attacks.Draw(r, "header") + "\nCookie: " + pair(),
			"POST /?" + pair() + "\n" + formType + "\n\n" + pair(), fmt.Sprintf("POST /\n%s\n\n{%q:[%q]}", jsonType, names.Draw(r, "key"), attacks.Draw(r, "text")),
		}).Draw(r, "request")
	})
	for seed := range count {
		request, lists := requests.Example(seed), map[string][]string{}
		for lifted := []string(nil); ; rounds++ {
			settings := fmt.Sprintf("paranoia: %d, overrides: [%s], exclusions: [%s]", 1+seed%4, strings.Join(lists["overrides"], ", "), strings.Join(lists["exclusions"], ", "))
			v, sum := verdictOn(t, set, tuned(t, settings), request), 0
			for _, m := range v.Matches {
				if sum += m.Score; slices.Contains(lifted, m.Lift) {
					t.Fatalf("%q under {%s} still has %+v", request, settings, m)
				}
			}
			if len(v.Matches) < managed.MaxMatches && len(v.Rules) < managed.MaxMatches/2 && sum != v.Score {
				t.Fatalf("%q under {%s}: the matches add up to %d in %s", request, settings, sum, brief(v))
			}
			if len(v.Matches) == 0 {
				if v.Blocked {
					t.Fatalf("%q under {%s} is blocked for no reason", request, settings)
				}
				break
			}
			for _, m := range v.Matches[:(len(v.Matches)+1)/2] {
				key, list, _ := strings.Cut(m.Lift, ": [")
				lists[key], lifted = append(lists[key], strings.TrimSuffix(list, "]")), append(lifted, m.Lift)
			}
		}
	}
	if rounds < count {
		t.Errorf("only %d rounds had something to lift", rounds)
	}
}
