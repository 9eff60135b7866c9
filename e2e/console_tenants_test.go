package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

// tenantsOfConsole is followed as a file. Its arguments are an origin that answers and one that does not.
const tenantsOfConsole = `template: app
origins: %s
routes: {cache: true}
---
name: shop
domains: [shop.localhost, www.shop.localhost, "*.eu.shop.localhost"]
origins: %s
actions:
  guard: {code: "function handler(e) { console.log('<b>saw</b> ' + e.request.uri); if (e.request.uri == '/throw') throw new Error('no team'); return e }"}
rule_sets: {site: [{then: [{action: guard}]}]}
routes: {rule_sets: site}
`

// TestConsoleTenants has one edge and one signed-in tab for the pages of tenants.
func TestConsoleTenants(t *testing.T) {
	t.Parallel()
	dns, err := acmetest.StartDNS("example.org")
	testkit.Check(t, err)
	t.Cleanup(dns.Close)
	var fetches atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		_, _ = fmt.Fprint(w, fetches.Add(1))
	}))
	t.Cleanup(origin.Close)
	tenants := fmt.Sprintf(tenantsOfConsole, origin.URL, refusingOrigin(t)) + "---\n{name: books, from: app, domains: bücher.localhost}\n"
	for i := range 55 {
		tenants += fmt.Sprintf("---\n{name: customer-%02d, from: app, domains: c%[1]d.saas.example}\n", i)
	}
	e := startEdge(t, tenants, "--resolver", dns.Addr, "--edge-host", "edge.example.net")
	b := openConsole(t, e, operatorToken)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the page shows:", b.text("main"))
		}
	})

	searchTenants(b)
	readTenant(e, b)
	purgeFromConsole(e, b)
	createAndEditTenant(e, b)
	meetAnotherEditor(e, b)
	rollTenantBack(e, b)
	outliveTheSession(e, b)
	lookWithoutTouching(e)
	proveOwnDomain(e, dns)
	approveDomain(e, b)
}

func searchTenants(b *tab) {
	const rows = `document.querySelectorAll('a.result').length`
	b.open("/console/tenants")
	b.click("#more")
	b.until(rows + ` === 57 && document.activeElement.innerText === 'customer-49'`)
	b.click("#search input")
	b.press("MER-1")
	b.awaitText("#searched", "10 found")
	b.shot("search")
	b.press(kb.ArrowDown + kb.ArrowDown)
	b.until(`document.activeElement.innerText === 'customer-11' && location.search === '?q=MER-1'`)
	b.fill("#search input", "<img src=x>%")
	b.awaitText("#results", "No tenant has “<img src=x>%”")
	b.fill("#search input", "BÜCH")
	b.awaitText("#results", "books")
	b.fill("#search input", "https://Paris.EU.shop.localhost:8443/cart?id=1")
	b.click("#search input")
	b.press(kb.Enter)
	b.until(`location.pathname === '/console/tenants/shop'`)
}

func readTenant(e *edge, b *tab) {
	e.get("http://shop.localhost/cart")
	e.get("http://shop.localhost/basket")
	b.awaitText("#recent-errors", "GET /basket\nand 1 more like it")
	b.awaitText("#recent-errors", "connection_refused")
	b.awaitText("#tenant-domains", "Valid")
	e.overrides("", "quarantine", "shop", "--reason", "<i>noisy</i>")
	b.awaitText("#document-trouble", "<i>noisy</i>")
	b.awaitText("#tenant-incidents", "quarantined by the operator")
	b.shot("overview")
	e.overrides("", "release", "shop")
	b.awaitText("h1", "Serving")

	b.open("/console/tenants/shop/logs")
	b.awaitText("#action-log", "<b>saw</b> /cart")
	e.get("http://shop.localhost/throw")
	b.awaitText("#action-log", "no team")
	b.shot("logs")
	b.click("[name=errors]")
	b.submit("form.fields button")
	if text := b.text("#action-log"); strings.Contains(text, "saw") || !strings.Contains(text, "no team") {
		b.t.Errorf("the errors alone are: %s", text)
	}
	b.open("/console/tenants/shop/edit")
	b.awaitText("#file-warning", "tenants.yaml")
	own := b.eval(fmt.Sprintf(`fetch(location.href, {credentials: 'omit', headers: {Authorization: 'Bearer %s'}}).then((r) => r.text())`, e.issueToken(`{"tenant": "shop"}`)))
	holds(b.t, own, "The operator keeps this tenant in a file")
}

func purgeFromConsole(e *edge, b *tab) {
	const site = "http://c1.saas.example"
	kept, purged := e.get(site+"/kept").Text, e.get(site+"/a/1").Text
	b.allow("status of 422")
	b.open("/console/tenants/customer-01/purge")
	b.submit("#purge-some button")
	b.awaitText("main", "nothing to purge")
	b.fill("[name=paths]", "/a/*\n\n/b\n")
	b.fill("[name=tags]", "one, two, three")
	b.submit("#purge-some button")
	b.awaitText("#purged", "Purged 2 paths and 3 tags. Confirmed by 1 node.")
	b.shot("purge")
	if e.get(site+"/kept").Text != kept || e.get(site+"/a/1").Text == purged {
		b.t.Error("the purge did not keep to its paths")
	}
	b.click("#purge-all summary")
	b.submit("#purge-all button")
	if e.get(site+"/kept").Text == kept {
		b.t.Error("a response outlasted the purge of everything")
	}
}

func lookWithoutTouching(e *edge) {
	b := openConsole(e.t, e, e.issueToken(`{"scope": "read-only"}`))
	for _, path := range []string{"", "/blog", "/blog/domains", "/blog/edit", "/blog/history", "/blog/history/1", "/blog/purge"} {
		b.open("/console/tenants" + path)
		if found := b.eval(`document.querySelector('main :is(button, textarea:not([readonly]), a[href*="new-"], a[href$=purge])')?.outerHTML ?? ''`); found != "" {
			e.t.Errorf("%s offers a read-only token %s", path, found)
		}
	}
}

// proveOwnDomain is a tenant with a token and nothing else.
func proveOwnDomain(e *edge, dns *acmetest.DNS) {
	b := openConsole(e.t, e, e.issueToken(`{"tenant": "acme"}`))
	const text = "name: %s\ndomains: [www.example.org, www.example.net]\nroutes: {respond: {body: acme}}\n"
	b.review(fmt.Sprintf(text, "shop"), `can create only tenant "acme"`)
	b.review(fmt.Sprintf(text, "acme"), "will not serve until proved")
	b.submit("#apply")
	b.open("/console/tenants/acme/domains")
	b.awaitText("#domains", "Awaits proof")
	b.shot("domains")
	b.click("#live") // or control's own next look could take the button away
	const own = `[id="domain-www.example.org"] `
	dns.Set(b.text(own+"td:nth-child(2)"), "TXT", b.text(own+"td:nth-child(3)"))
	if strings.Contains(b.text("#domains"), "Approve") {
		e.t.Error("a tenant is offered to approve its own domain")
	}
	b.submit(own + "button")
	b.awaitText("main", "Tried www.example.org again.")
	e.comesToSay("www.example.org", "acme")
}

// approveDomain takes the domain that proveOwnDomain has left without proof.
func approveDomain(e *edge, b *tab) {
	const unproved = `[id="domain-www.example.net"] `
	b.open("/console/tenants/acme/domains")
	b.awaitText(unproved+"h2", "Awaits proof")
	b.click(unproved + ".confirm summary")
	b.submit(unproved + ".confirm button")
	b.awaitText("main", "Approved www.example.net, with no proof.")
	e.comesToSay("www.example.net", "acme")
}
