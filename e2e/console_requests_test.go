package e2e

import (
	"strings"
	"testing"
)

func TestConsoleShowsRequestsAsTheyEnd(t *testing.T) {
	t.Parallel()
	e := startEdge(t, tailedTenants(t, "shop", "other"), "--workers", "1", "--shard-size", "1")
	owner := accessHolder{e, operatorToken}.create("--scope", "tenant:shop")
	ask := func(host, target string) reply { return rawDial(t, e.HTTP).ask(host, target) }
	earlier := ask("shop.test", "/dead/earlier").Header.Get("X-Request-Id")
	b := openConsole(t, e, owner.token)
	b.open("/console/tenants/shop/requests")
	b.awaitText("#request-state", "Attached on 1 node")
	for _, path := range []string{"/admin/<img/src=x>?secret", "/slow/a", "/slow/a", "/missing?status=404", "/last"} {
		ask("other.test", "/anothers")
		ask("shop.test", path)
	}
	b.awaitText("#requests", "/last")
	holds(t, b.text("#requests"), "/dead/earlier", "connection_refused", "/admin/<img/src=x>", "cache hit")
	all := b.eval(`document.getElementById('requests').textContent`)
	same(t, "it shows what it must not", strings.Contains(all, "anothers") || strings.Contains(all, "secret"), false)

	b.click("#requests li:nth-child(4) summary")
	b.awaitText("#request-pause", "Resume")
	holds(t, b.text("#requests [open] .waterfall"), "actions", "connect", "origin", "transfer")
	ask("shop.test", "/held")
	b.awaitText("#request-pause", "1 new")
	b.shot("requests")
	b.click("#request-pause")
	b.awaitText("#requests li", "/held")

	b.fill(".request-filters [name=id]", earlier)
	b.submit(".request-filters button")
	b.awaitText("#request-state", "Attached on 1 node")
	same(t, "the rows of one id", b.eval(`String(document.querySelectorAll('#requests li').length)`), "1")
	b.fill(".request-filters [name=status]", "five")
	b.submit(".request-filters button")
	b.awaitText(".request-filters + [role=alert]", "is no status")
}
