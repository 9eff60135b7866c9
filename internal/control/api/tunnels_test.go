package api

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const officeToken = `{"tenant": "shop", "tunnel": "office"}`

// grantOf returns what a new node is told of a token.
func (f *fixture) grantOf(secret string) (grant wire.Grant, shelf wire.Shelf) {
	digest := sha256.Sum256([]byte(secret))
	for _, shelf := range must(f.client("node").Grants(f.Context(), wire.GrantRequest{}, 0)).Shelves {
		if i := slices.IndexFunc(shelf.Grants, func(g wire.Grant) bool { return string(g.Digest) == string(digest[:]) }); i >= 0 {
			return shelf.Grants[i], shelf
		}
	}
	return grant, shelf
}

func TestNodesAndConnectorsHearOfARevocation(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		f.mint(`{"tenant": "shop"}`)
		secret := f.mint(`{"name": "t", "tenant": "shop", "tunnel": "tunnel://Office", "expires": "1h"}`)
		grant, shelf := f.grantOf(secret)
		if grant.Tenant != "shop" || grant.Tunnel != "office" || grant.Expires.IsZero() || shelf.Number != grant.Digest[0] {
			f.Fatalf("the grant is %+v, on shelf %d", grant, shelf.Number)
		}
		has := wire.GrantRequest{Stamps: map[uint8]int64{shelf.Number: shelf.Stamp}}
		if page := must(f.client("node").Grants(f.Context(), has, 0)); len(page.Shelves) > 0 {
			f.Errorf("a node that has all is sent %+v", page)
		}

		tag := must(f.client(secret).TunnelNodes(f.Context(), "", 0)).Tag
		f.call("PUT /v1/nodes/old/report", `{}`, 204, "", asNode)
		f.call("PUT /v1/nodes/edge/report", `{"tunnel_key": "aa", "tunnel_port": 443}`, 204, "", asNode)
		list := must(f.client(secret).TunnelNodes(f.Context(), tag, time.Minute))
		if got := fmt.Sprint(list.Tenant, list.Tunnel, list.Nodes); got != "shopoffice[{edge [] 443 aa false}]" {
			f.Errorf("the connector is told %s", got)
		}

		pages, ended := make(chan *wire.Grants), make(chan error)
		go func() { pages <- must(f.client("node").Grants(f.Context(), has, time.Minute)) }()
		go func() {
			_, err := f.client(secret).TunnelNodes(f.Context(), list.Tag, wire.MaxWait)
			ended <- err
		}()
		f.call("DELETE /v1/tokens/t", "", 200, `"tunnel":"office"`)
		if page := <-pages; len(page.Shelves) != 1 || page.Shelves[0].Stamp != 0 || len(page.Shelves[0].Grants) > 0 {
			f.Errorf("the node is sent %+v", page)
		}
		if err := <-ended; !wire.IsStatus(err, http.StatusUnauthorized) {
			f.Errorf("the connector's wait ended with %v", err)
		}
	})
}

func TestTunnelTokenIsForOneOwnerOfItsName(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		tokens := map[string]string{"first": f.mint(officeToken)}
		// after makes a change, and checks whose tokens the nodes then match with the tenant.
		after := func(request, body, want string, by string) {
			f.Helper()
			f.call(request, body, 202, "", bearer(by))
			f.land()
			found := must(f.client("node").Lookup(f.Context(), wire.Lookup{Names: []string{"shop"}})).Entries
			for name, secret := range tokens {
				grant, _ := f.grantOf(secret)
				serves := len(found) > 0 && len(found[0].Tenant) > 0 && found[0].Lineage == grant.Lineage
				told := must(f.client(secret).TunnelNodes(f.Context(), "", 0)).Outlived
				if serves != (name == want) || grant.Outlived == serves || told == serves {
					f.Errorf("after %s %s, the %s token serves: %v; outlived: %v, %v", request, body, name, serves, grant.Outlived, told)
				}
			}
		}
		const put, remove, rollback = "PUT /v1/tenants/shop", "DELETE /v1/tenants/shop", "POST /v1/tenants/shop/rollback"
		const shop = `{"domains": "shop.test", "origins": "tunnel://office"}`
		operator, owner := f.mint(`{"scope": "operator"}`), f.mint(`{"tenant": "shop"}`)
		after(put, shop, "first", operator)
		after(remove, "", "", operator)
		after(rollback, "{}", "first", operator)
		after(remove, "", "", owner)
		after(rollback, "{}", "first", owner)
		after(remove, "", "", operator)

		tokens["second"] = f.mint(officeToken)
		successor := f.mint(`{"tenant": "shop"}`)
		after(rollback, "{}", "second", successor)
		after(remove, "", "", successor)
		delete(tokens, "second")
		tokens["third"] = f.mint(officeToken)
		after(put, strings.Replace(shop, "shop.", "other.", 1), "third", operator)
		after(rollback, `{"to": 1}`, "first", operator)
	})
}

func TestTenantManagesItsTunnelsTokensAlone(t *testing.T) {
	t.Parallel()
	f := start(t)
	own := bearer(f.mint(`{"name": "ci", "tenant": "shop"}`))
	f.mint(`{"name": "theirs", "tenant": "blog", "tunnel": "office"}`)
	f.call("POST /v1/tokens", officeToken, 404, "apply it first", own)
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.call("POST /v1/tokens", `{"name": "theirs", "tunnel": "office"}`, 200, `"name":"theirs@shop","scope":"tunnel","tenant":"shop"`, own)
	for _, body := range []string{`{}`, `{"tenant": "shop"}`, `{"scope": "operator", "tunnel": "a"}`, `{"scope": "tenant:blog", "tunnel": "a"}`, `{"tenant": "blog", "tunnel": "a"}`} {
		f.call("POST /v1/tokens", body, 403, "operator's token", own)
	}
	for _, body := range []string{`{"tenant": "a", "tunnel": "a b"}`, `{"tenant": "a", "scope": "tunnel"}`, `{"scope": "node", "tunnel": "a"}`} {
		f.call("POST /v1/tokens", body, 422, `"path":"tunnel"`)
	}
	if list, _ := f.call("GET /v1/tokens", "", 200, "theirs@shop", own); strings.Count(list, `"name"`) != 1 {
		t.Errorf("it sees %s", list)
	}
	f.call("DELETE /v1/tokens/theirs", "", 200, "theirs@shop", own)
	for _, name := range []string{"theirs", "ci", "startup-operator"} {
		f.call("DELETE /v1/tokens/"+name, "", 404, "no token", own)
	}
	f.call("GET /v1/tunnel/nodes", "", 403, "opens no tunnel", own)

	asTenant := control.WithActor(t.Context(), control.Actor{Name: "ci", Tenant: "shop"})
	for range control.MaxOwnTunnelTokens {
		must(f.service.CreateToken(asTenant, wire.TokenRequest{Tunnel: "office"}))
	}
	f.call("POST /v1/tokens", officeToken, 409, "the limit", own)
	f.mint(officeToken)
}
