package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const guardedTenants = `
name: guarded
domains: guarded.test
origins: %q
routes:
  - {rule_sets: site}
  - {paths: /open/*, waf: false}
  - {paths: /watched/*, waf: {mode: detect}, rule_sets: site}
  - {paths: /own/*, waf: {block_response: {status: 406, file: blocked.html}, rules: {when: {field: query_param, name: own, exists: true}, do: block}}}
address_sets: {here: [127.0.0.0/8, "::1"]}
rule_sets: {site: {then: {response_header: {set: X-Ruled, value: "yes"}}}}
waf:
  managed: owasp
  redirect: /sorry?from={url_path}
  rules:
    - {name: admin, when: {field: path, contains: /admin}, do: block}
    - {name: staff, priority: 1, when: {field: header, name: X-Staff, equals: hunter2}, do: allow}
    - {name: noted, when: {field: query, contains: note}, do: log}
    - {name: local, when: [{field: path, equals: /local}, {field: client_ip, in_set: here}], do: log}
    - {name: asleep, enabled: false, do: block}
    - {name: away, when: {field: path, equals: /away}, do: redirect}
    - {name: round, when: {field: path, equals: /round}, do: redirect, redirect: /round}
    - {name: root, when: {field: post_arg, name: user, equals: root}, do: block}
    - {name: logins, when: {field: path, equals: /login}, rate: {limit: 3, per: 1h}, do: block, status: 429}
    - {name: shop, when: {field: path, contains: /shop}, do: challenge}
`

const injection = "?q=1%27%20OR%20%271%27=%271%27%20--%20"

// browse sends a request as a browser would, with further headers as names and values in turn.
func (e *edge) browse(url string, body io.Reader, headers ...string) reply {
	e.t.Helper()
	method := http.MethodGet
	if body != nil {
		method, headers = http.MethodPost, append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)
	}
	request, err := http.NewRequest(method, url, body)
	testkit.Check(e.t, err)
	request.Header = http.Header{"User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"}, "Accept": {"*/*"}}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := e.client(true)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	return readReply(e.t, response, err)
}

func TestFirewall(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "access.log")
	e := newEdge(t, "--access-log", log)
	e.write("blocked.html", "<p>{status} {url_path}</p>")
	e.write("tenants.yaml", fmt.Sprintf(guardedTenants, rulesOrigin(t, nil)))
	e.start()
	const site = "https://guarded.test"
	verdict := func(r reply) string {
		line, text := awaitLogged(t, log, r), fmt.Sprint(r.StatusCode)
		for _, key := range []string{"waf", "waf_rule", "waf_field", "waf_value"} {
			if value, ok := line[key]; ok {
				text += fmt.Sprint(" ", value)
			}
		}
		return text
	}

	t.Run("verdicts", func(t *testing.T) {
		for _, c := range []struct{ target, body, header, want string }{
			{"/", "", "", "200 passed"},
			{"/", "user=ann", "", "200 passed"},
			{"/admin", "", "", "403 blocked admin path /admin"},
			{"/admin" + injection, "", "hunter2", "200 allowed staff"},
			{"/local", "", "", "200 logged local"},
			{"/?note", "", "", "200 logged noted query ***"},
			{"/", "user=root", "", "403 blocked root post_arg user root"},
			{"/away", "", "", "302 redirected away path /away"},
			{"/round", "", "", "403 blocked round path /round"},
			{"/" + injection + "&note", "", "", "403 blocked 942100 query_param q"},
			{"/", "password=1' OR '1'='1' -- ", "", "403 blocked 942100 post_arg password ***"},
			{"/admin/..%2Fx", "", "", "400 blocked admin"},
			{"/open/admin" + injection, "", "", "200"},
			{"/watched/admin", "", "", "200 detected admin path /watched/admin"},
			{"/watched/admin/..%2Fx", "", "", "200 detected admin"},
			{"/watched/shop" + injection, "", "", "200 detected 942100"},
			{"/own/?own=1", "", "hunter2", "406 blocked /own/*/1 query_param own 1"},
			{"/own/admin", "", "", "406 blocked admin"},
		} {
			var body io.Reader
			if c.body != "" {
				body = io.MultiReader(strings.NewReader(c.body))
			}
			r := e.browse(site+c.target, body, "X-Staff", c.header)
			if got := verdict(r); !strings.HasPrefix(got+" ", c.want+" ") {
				t.Errorf("%s %s: got %q, want %q", c.target, c.body, got, c.want)
			}
			if served := r.StatusCode == 200; served != (r.Header.Get("X-Origin") != "") || served && !strings.HasPrefix(c.target, "/open") != (r.Header.Get("X-Ruled") != "") {
				t.Errorf("%s: the header is %v", c.target, r.Header)
			}
		}
		if metrics := e.scrape(); metrics[`bulkhead_waf_requests_total{result=blocked}`] != 8 || metrics[`bulkhead_waf_hits_total{kind=managed}`] != 3 {
			t.Errorf("the metrics are %v", metrics)
		}
	})
	t.Run("answers", func(t *testing.T) {
		r := e.browse(site+"/admin", nil)
		holds(t, r.Text, "Request id: "+r.Header.Get("X-Request-Id"))
		same(t, "the block page", e.browse(site+"/own/admin'", nil).Text, "<p>406 own/admin&#39;</p>")
		same(t, "the redirect", e.browse(site+"/away?secret", nil).Header.Get("Location"), site+"/sorry?from=away")
	})
	t.Run("a rate", func(t *testing.T) {
		text, _ := e.cli("explain", site+"/login")
		holds(t, text, "logins (block): counted")
		var r reply
		for _, want := range []int{200, 200, 200, 429} {
			r = e.browse(site+"/login", nil)
			same(t, "the status", r.StatusCode, want)
		}
		same(t, "a wait", r.Header.Get("Retry-After") > "1", true)
	})
	t.Run("explain gives the exclusion", func(t *testing.T) {
		text, _ := e.cli("explain", site+"/"+injection)
		holds(t, text, "blocked by rule 942100, on query_param q")
		text, _ = e.cli("explain", "--json", site+"/"+injection)
		var explained wire.Explanation
		testkit.Check(t, json.Unmarshal([]byte(text), &explained))
		e.apply(fmt.Sprintf("{name: lifted, domains: lifted.test, routes: {respond: {}}, waf: {managed: {%s}}}", explained.WAF.Managed.Matches[0].Exclusion))
		same(t, "the lifted request", e.browse("https://lifted.test/"+injection, nil).StatusCode, 200)
		same(t, "another field", e.browse("https://lifted.test/?x"+injection[2:], nil).StatusCode, 403)
	})
	t.Run("the challenge", func(t *testing.T) {
		holds(t, verdict(e.browse(site+"/shop", nil)), "403 challenged shop")
		browser := startBrowser(t, e, "guarded.test")
		var state []string
		// The second page is not sent the first one's Secure cookie, and cannot replace it.
		for _, at := range [][2]string{{"https", e.HTTPS}, {"http", e.HTTP}} {
			_, port, _ := net.SplitHostPort(at[1])
			testkit.Check(t, chromedp.Do(browser, chromedp.Navigate(at[0]+"://guarded.test:"+port+"/shop")))
			testkit.Eventually(t, "the browser is served over "+at[0], func() bool {
				state, _ = chromedp.Run(browser, chromedp.Evaluate[[]string]("[document.body.innerText, document.cookie, navigator.userAgent]"))
				return len(state) > 0 && strings.HasPrefix(state[0], "guarded.test")
			})
		}
		same(t, "the pass", verdict(e.browse(site+"/shop", nil, "Cookie", state[1], "User-Agent", state[2])), "200 passed")
		holds(t, verdict(e.browse(site+"/shop"+injection, nil, "Cookie", state[1], "User-Agent", state[2])), "403 blocked 942100")
		holds(t, verdict(e.browse(site+"/shop", nil, "Cookie", state[1])), "403 challenged")
	})
}

func TestAFailingFirewallFollowsOnError(t *testing.T) {
	t.Parallel()
	const tenant = `{name: %s, domains: %[1]s.test, routes: [{respond: {}}, {paths: /bug, fault: panic_in_waf}],
  waf: {%s rules: {name: admin, when: {field: path, equals: /admin}, do: block}}}
---
`
	e := startEdge(t, fmt.Sprintf(tenant, "shut", "managed: owasp,")+fmt.Sprintf(tenant, "ajar", "managed: owasp, on_error: allow,")+
		fmt.Sprintf(tenant, "custom", "")+fmt.Sprintf(tenant, "well", "managed: owasp,"), "--allow-faults")
	status := func(url string) int { return e.browse("http://"+url, nil).StatusCode }
	same(t, "an attack before the failures", status("ajar.test/"+injection), 403)
	same(t, "a failure with custom rules alone", status("custom.test/bug"), 503)
	testkit.Eventually(t, "both breakers are open", func() bool {
		same(t, "a failure, by default", status("shut.test/bug"), 503)
		same(t, "a failure that is allowed", status("ajar.test/bug"), 200)
		return status("shut.test/") == 503 && status("ajar.test/"+injection) == 200
	})
	same(t, "a custom rule meanwhile", status("ajar.test/admin"), 403)
	same(t, "another tenant", fmt.Sprint(status("well.test/"), status("well.test/"+injection)), "200 403")
	testkit.Eventually(t, "it is no secret", func() bool {
		incidents, _ := e.cli("incidents")
		return strings.Contains(incidents, "ajar") && strings.Contains(e.Output.String(), `"waf":"error_allowed"`) &&
			e.scrape()[`bulkhead_waf_requests_total{result=error_allowed}`] > 0
	})
	testkit.Eventually(t, "the firewall is back", func() bool { return status("ajar.test/"+injection) == 403 })
}
