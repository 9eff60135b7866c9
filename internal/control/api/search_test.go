package api

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// search returns the names on all pages of a search.
func (f *fixture) search(text string, limit int, headers ...string) string {
	f.Helper()
	var names []string
	for page, more := (wire.TenantPage{}), true; more; more = page.Next != "" {
		query := url.Values{"q": {text}, "after": {page.Next}, "limit": {fmt.Sprint(limit)}}
		body, _ := f.call("GET /v1/tenants?"+query.Encode(), "", 200, `"items":[`, headers...)
		page = parse[wire.TenantPage](body)
		for _, item := range page.Items {
			names = append(names, item.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestSearch(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, database string) {
		f := startWith(t, control.Options{Token: "operator", Database: database})
		f.call("PUT /v1/templates/app", `{"origins": "http://127.0.0.1:9000"}`, 202, "")
		for name, domains := range map[string]string{
			"shop": `"shop.example", "www.shop.example"`, "shop-eu": `"eu.example"`, "acme": `"shopping.example", "shops.example"`,
			"workshop": `"w.example"`, "a_b": `"my-shop.example"`, "axb": `"*.saas.example"`, "one": `"one.saas.example", "[2001:db8::1]"`,
			"books": `"Bücher.example"`, "shop-gone": `"shop.gone.example"`,
		} {
			f.call("PUT /v1/tenants/"+name, `{"from": "app", "domains": [`+domains+`]}`, 202, "")
		}
		f.call("DELETE /v1/tenants/shop-gone", "", 202, "")
		for text, want := range map[string]string{
			" SHOP ": "shop shop-eu acme workshop a_b", "hop-": "shop-eu", "www.shop.example.": "shop", "gone": "",
			"https://me:pw@One.SaaS.example:8443/a?b=http://c#d": "one axb", "two.saas.example/x?u=http://shop": "axb", "*.saas": "axb",
			"BÜCHER.example": "books", "u\u0308ch": "books", "xn--bcher": "books", "öch": "", "http://[2001:DB8:0::1]:80/": "one",
			"_": "a_b", "%": "", "!": "", `\`: "", "' OR 1=1 --": "", "/": "", "~": "",
		} {
			for _, limit := range []int{1, 100} {
				if got := f.search(text, limit); got != want {
					t.Errorf("%q, %d to a page: got %q, want %q", text, limit, got, want)
				}
			}
		}
		own := bearer(f.mint(`{"tenant": "workshop"}`))
		if mine, others := f.search("shop", 1, own), f.search("eu.example", 1, own); mine != "workshop" || others != "" {
			t.Errorf("a tenant's token found %q and %q", mine, others)
		}
		f.call("GET /v1/templates?q=PP", "", 200, `"name":"app"`)
		f.call("GET /v1/templates?q=shop", "", 200, `{"items":[]}`)
		f.call("GET /v1/tenants?q=a&after=shop", "", 422, "previous page's next")
		f.call("GET /v1/tenants?q="+strings.Repeat("a", wire.MaxSearchBytes+1), "", 422, "search for a name")
	})
}

func TestStandingAndConditionalWrites(t *testing.T) {
	t.Parallel()
	f := start(t)
	client, ref := must(wire.NewClient(f.url, "operator")), wire.TenantRef("shop")
	defer client.Close()
	const line = "GET /v1/tenants/shop/standing"
	f.call(line, "", 404, "no tenant")
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.land()
	f.call("PUT /v1/tenants/shop/domains/b.test", "", 202, "")
	f.call("PUT /v1/tenants/shop/quarantine", `{"reason": "noisy"}`, 200, "")
	got := must(client.Standing(t.Context(), ref))
	if got.Version != 2 || got.Serving != 1 || got.Rollout.State != wire.Rolling || !strings.Contains(got.Held.Reason, "noisy") {
		t.Errorf("got %+v", got)
	}

	document := must(client.Get(t.Context(), ref))
	for _, stale := range []uint64{0, 1} {
		_, putErr := client.Put(t.Context(), document, stale)
		_, backErr := client.RollbackFrom(t.Context(), ref, stale, wire.RollbackRequest{To: 1})
		if !wire.IsStatus(putErr, 412) || !wire.IsStatus(backErr, 412) {
			t.Errorf("from version %d: got %v and %v", stale, putErr, backErr)
		}
	}
	must(client.RollbackFrom(t.Context(), ref, 2, wire.RollbackRequest{To: 1}))
	must(client.Put(t.Context(), document, 3))
	f.call("DELETE /v1/tenants/shop", "", 202, "")
	f.call(line, "", 200, `"version":5,"deleted":true`)
}
