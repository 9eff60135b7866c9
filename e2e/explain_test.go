package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const explainedTenants = `
template: base
origin_groups: {web: {origins: %q}}
routes: [{name: all, paths: /a/*, cache: true, fault: crash, rule_sets: site}]
rule_sets:
  site:
    - {when: {field: header, name: X-Key, equals: open-sesame}, then: {redirect: /in}}
    - {name: form, when: {field: post_arg, name: n, equals: "1"}, then: {request_header: {set: Authorization, value: "hush {client_ip}"}}, stop: true}
    - then: {rewrite: /never}
---
{name: shop, from: base, domains: "*.shop.test"}
---
{name: rival, domains: rival.test, routes: {respond: {body: rival}}}
`

func TestExplain(t *testing.T) {
	t.Parallel()
	origin := newWitness(t, "web")
	tenants := fmt.Sprintf(explainedTenants, origin.URL)
	f := startFleet(t, "")
	node := f.addNode("n", 0, "--allow-faults")
	f.apply(tenants)
	single := startEdge(t, tenants, "--allow-faults", "--workers", "2")
	request := []string{"explain", "a.shop.test/a/b?c", "--body", "n=1", "-H", "X-Key: a, b", "--client-ip", "203.0.113.7"}

	for name, ask := range map[string]func(...string) (string, int){
		"control": f.cli, "node": node.cli, "run": single.cli,
		"files": func(args ...string) (string, int) { return f.cli(append(args, "--file", single.Tenants)...) },
	} {
		text, status := ask(request...)
		same(t, name+": "+text, status, 0)
		holds(t, text, "POST https://a.shop.test/a/b?c", "all, by the pattern /a/*", `"a, b"`, "open-sesame",
			"set Authorization: hush 203.0.113.7", "skipped: site/form stops", origin.URL, "X-Forwarded-For: 203.0.113.7")
		text, status = ask("explain", "nobody.test")
		same(t, name+": "+text, status, 1)
		holds(t, text, "no tenant")
	}

	for _, e := range []*edge{f.edge, single} {
		owner := accessHolder{e, operatorToken}.create("--tenant", "shop")
		text := owner.want(0, "Authorization", append(request, "--json")...)
		omits(t, text, "hush", "open-sesame")
		var got wire.Explanation
		testkit.Check(t, json.Unmarshal([]byte(text), &got))
		same(t, "the explanation", fmt.Sprint(got.Tenant, got.Version, got.Rules[1].Result, got.Cache.Enabled), "shop1matchedtrue")
		owner.want(1, "does not serve this host", "explain", "rival.test")
		owner.want(1, "does not serve this host", "explain", "nobody.test")
		owner.want(1, "does not serve this host", "explain", "a.shop.test", "-H", "Host: rival.test")
	}
	same(t, "connections to the origin", origin.Connections.Load(), 0)
}
