package api

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// public is a tenant with these domains and further fields, and a public origin.
func public(domains string, fields ...string) string {
	return `{"domains": ` + domains + `, "origins": "https://origin.example.com"` + strings.Join(append([]string{""}, fields...), ", ") + `}`
}

func TestTenantSeesNoOther(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		own := bearer(f.mint(`{"tenant": "shop"}`))
		f.call("GET /v1/tenants", "", 200, `{"items":[]}`, own)
		probes := func(rollout string) (answers []string) {
			for _, probe := range []struct {
				line, body string
				status     int
			}{
				{"GET /v1/tenants/books", "", 403},
				{"GET /v1/tenants/shop%2F..%2Fbooks", "", 403},
				{"GET /v1/tenants/books/domains", "", 403},
				{"PUT /v1/tenants/books", public(`"books.test"`), 403},
				{"GET /v1/templates/app", "", 403},
				{"GET /v1/domains/books.test", "", 404},
				{"GET /v1/where/xn--bcher-kva.test", "", 404},
				{"GET /v1/rollouts/" + rollout + "?wait=1m", "", 404},
				{"POST /v1/rollouts/wait?wait=1m", `{"ids": ["` + rollout + `"]}`, 404},
				{"POST /v1/apply", `{"dry_run": true, "delete": [{"kind": "tenant", "name": "books"}]}`, 403},
				{"POST /v1/apply", `{"dry_run": true, "put": [{"document": {"template": "shop"}}]}`, 403},
				{"PUT /v1/tenants/shop", public(`"shop.test"`, `"from": "app"`), 403},
				{"GET /v1/audit?tenant=books", "", 403},
				{"GET /v1/audit", "", 200},
				{"GET /v1/tenants", "", 200},
			} {
				text, _ := f.call(probe.line, probe.body, probe.status, "", own)
				answers = append(answers, text)
			}
			return answers
		}
		text, _ := f.call("PUT /v1/tenants/shop", public(`"shop.test"`), 202, "", own)
		f.call("GET /v1/rollouts/"+parse[wire.Change](text).Rollout+"?wait=1ms", "", 200, `"name":"shop"`, own)
		f.call("GET /v1/tenants", "", 200, `"name":"shop"`, own)
		f.call("GET /v1/tenants?after=shop", "", 200, `{"items":[]}`, own)
		f.call("GET /v1/domains/shop.test", "", 200, `"tenant":"shop"`, own)

		before := probes("none")
		f.call("PUT /v1/templates/app", `{"origins": "http://127.0.0.1:9000"}`, 202, "")
		f.call("PUT /v1/tenants/zoo", public(`"zoo.test"`), 202, "")
		text, _ = f.call("PUT /v1/tenants/books", public(`"books.test"`), 202, "")
		for i, after := range probes(parse[wire.Change](text).Rollout) {
			if after != before[i] {
				f.Errorf("other tenants changed an answer from %s to %s", before[i], after)
			}
		}
		f.call("GET /v1/where/xn--bcher-kva.test", "", 200, "books", bearer(f.mint(`{"tenant": "books"}`)))
	})
}

func TestServiceConfinesATenantByItself(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.call("PUT /v1/tenants/books", public(`"books.test"`), 202, "")
	same := must2(f.service.Get(t.Context(), wire.Ref{Kind: wire.KindTenant, Name: "books"}))
	response := must(f.service.Apply(control.WithActor(t.Context(), control.Actor{Name: "ci", Tenant: "shop"}), wire.ApplyRequest{
		Put: []wire.Put{{Document: *same}, {Document: tenant.Document{Template: "shop", Origins: same.Origins}}},
	}))
	for _, result := range response.Results {
		if result.Outcome != wire.Refused {
			t.Errorf("got %+v", result)
		}
	}
}

func must2[T, U any](value T, _ U, err error) T { return must(value, err) }

func TestTenantKeepsTheOperatorsFields(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		const put, host, from, limits = "PUT /v1/tenants/shop", `"shop.test"`, `"from": "app"`, `"limits": {"connections": 10}`
		own := bearer(f.mint(`{"tenant": "shop"}`))
		f.call(put, public(host, limits), 403, `"path":"limits"`, own)
		f.call("PUT /v1/templates/app", `{"limits": {"connections": 99}, "origins": "https://app.example.com"}`, 202, "")
		f.call(put, public(host, from), 202, "")
		f.call(put, public(host, from, `"limits": {}`), 403, `"path":"limits"`, own)
		f.call(put, public(host, from, limits, `"fault": "crash_later"`), 202, "")

		f.call(put, public(host, from), 200, "unchanged", own)
		f.call(put, public(host, from, limits), 200, "unchanged", own)
		f.call("POST /v1/tenants/shop/rollback", `{"to": 1}`, 200, "unchanged", own)
		for range 2 {
			f.call(put, public(host, limits), 403, `"path":"from"`, own)
			f.call(put, public(host, from, `"limits": {"connections": 11}`), 403, `"path":"limits"`, own)
			f.call(put, public(host, from, `"fault": "hang_on_load"`), 403, `"path":"fault"`, own)
			f.call(put, public(`"new.test"`, from), 202, "", own)
			f.call("GET /v1/tenants/shop", "", 200, `"limits":{"connections":10},"fault":"crash_later"`, own)
			f.call("DELETE /v1/tenants/shop", "", 202, "", own)
		}
	})
}

func TestTenantTakesNoOthersHost(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		own := bearer(f.mint(`{"tenant": "shop"}`))
		f.call("PUT /v1/tenants/rival", public(`["w-3_w.exact.example.com", "*.wild.example.com"]`), 202, "")
		f.call("PUT /v1/tenants/shop", public(`["granted.wild.example.com", "a.own.example.com"]`), 202, "")
		f.land()
		f.call("PUT /v1/tenants/leaver", public(`["a.left.example.com", "*.gone.example.com"]`), 202, "")
		f.land()
		f.call("DELETE /v1/tenants/leaver", "", 202, "")
		for _, host := range []string{"a.left.example.com", "*.left.example.com", "a.gone.example.com"} {
			f.call("PUT /v1/tenants/shop/domains/"+host, "", 409, "another tenant", own)
		}
		f.land()
		for _, host := range []string{"W-3_w.exact.example.com.", "*.exact.example.com", "*.wild.example.com", "a.wild.example.com"} {
			if text, _ := f.call("PUT /v1/tenants/shop/domains/"+host, "", 409, `"path":"domains[2]"`, own); strings.Contains(text, "rival") {
				f.Errorf("the holder is named: %s", text)
			}
		}
		f.call("PUT /v1/tenants/shop/domains/*.co.uk", "", 403, "anyone can register", own)
		for _, host := range []string{"*.own.example.com", "b.own.example.com", "b.exact.example.com", "a.b.wild.example.com", "a.left.example.com"} {
			f.call("PUT /v1/tenants/shop/domains/"+host, "", 202, "", own)
		}
	})
}

func TestTenantReachesNoPrivateAddress(t *testing.T) {
	t.Parallel()
	f := start(t)
	const put = "PUT /v1/tenants/shop"
	own := bearer(f.mint(`{"tenant": "shop"}`))
	f.call(put, shop, 403, `"path":"origins[0].url"`, own)
	f.call("PUT /v1/templates/app", `{"origins": "http://localhost:9000"}`, 202, "")
	f.call(put, `{"from": "app", "domains": "shop.test"}`, 202, "")
	f.call(put+"/domains/b.test", "", 403, "limits.egress", own)

	f.call(put, strings.Replace(shop, "{", `{"limits": {"egress": "127.0.0.1/32"}, `, 1), 202, "")
	f.call(put, strings.Replace(shop, "9000", "9001", 1), 202, "", own)
	f.call(put, strings.Replace(shop, "127.0.0.1", "127.0.0.2", 1), 403, "limits.egress", own)
	f.call(put, shop, 422, "limits.egress")

	f.call(put, public(`"shop.test"`), 202, "")
	f.call("POST /v1/tenants/shop/rollback", `{"to": 3}`, 403, `"path":"limits"`, own)
}

// The fixture fails any reply that holds a private key.
func TestNoReplyHoldsAKey(t *testing.T) {
	t.Parallel()
	f := start(t)
	pair := must(must(certs.Load(must(certs.Generate(time.Now())))).Issue("shop.test", time.Now()))
	both := pair.Cert + pair.Key
	for _, d := range []tenant.Document{
		{Domains: []tenant.Domain{{Host: "shop.test", Cert: both}}},
		{Domains: []tenant.Domain{{Host: "shop.test", Certificates: []tenant.KeyPair{pair}}}},
		{Domains: []tenant.Domain{{Host: "wrong.test", Cert: pair.Key, Key: pair.Cert}}},
		{Origins: []tenant.Origin{{URL: "https://a.example.com", CA: both, ClientCert: both}}},
	} {
		d.Name = "shop"
		if d.Domains == nil {
			d.Domains = []tenant.Domain{{Host: "shop.test"}}
		} else {
			d.Origins = []tenant.Origin{{URL: "https://a.example.com", ClientCert: pair.Cert, ClientKey: pair.Key}}
		}
		var replies string
		for _, dryRun := range []bool{true, false} {
			text, _ := f.call("POST /v1/apply", string(must(json.Marshal(wire.ApplyRequest{Put: []wire.Put{{Document: d}}, DryRun: dryRun}))), 200, "")
			replies += text
		}
		for _, path := range []string{"tenants", "tenants/shop", "tenants/shop/domains", "tenants/shop/history?version=1", "audit", "status"} {
			text, _ := f.call("GET /v1/"+path, "", 200, "")
			replies += text
		}
		if strings.Contains(replies, strings.Split(pair.Key, "\n")[1]) {
			t.Errorf("a reply holds part of a key: %s", replies)
		}
	}
}
