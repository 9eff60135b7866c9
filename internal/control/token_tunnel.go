package control

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// MaxOwnTunnelTokens is how many tunnels' tokens a tenant may have for its own token to make another.
const MaxOwnTunnelTokens = 256

// ownRequest holds a request to what the actor's token allows. A tenant's names end in
// @TENANT, so it can neither take another's nor learn that it is taken.
func (a Actor) ownRequest(request wire.TokenRequest) (wire.TokenRequest, *Refusal) {
	if a.Tenant == "" {
		return request, nil
	}
	if request.Tenant == "" {
		request.Tenant = a.Tenant
	}
	if request.Tunnel == "" || request.Scope != "" && request.Scope != wire.ScopeTunnel {
		return request, refuse(Forbidden, "scope", "a tenant's token makes only tokens for its tunnels; name a tunnel, or use an operator's token")
	}
	if request.Name == "" {
		request.Name = madeUpName()
	}
	request.Name = a.ownName(request.Name)
	return request, a.MayReach(wire.TenantRef(request.Tenant), "tenant")
}

func (a Actor) ownName(name string) string {
	return strings.TrimSuffix(name, "@"+a.Tenant) + "@" + a.Tenant
}

// bindToLineage ties a tunnel's token to the tenant that has its name now, or will have it next.
func bindToLineage(tx *store.Tx, actor Actor, token *store.Token) error {
	head, err := tx.Head(wire.TenantRef(token.Tenant))
	if err != nil {
		return err
	}
	if token.Lineage, err = tx.LineageAt(token.Tenant, head); err != nil || actor.Tenant == "" {
		return err
	}
	// A tenant's token outlasts its tenant, and the next may be someone else's.
	if !head.Live {
		return refuse(NotFound, "tenant", "there is no tenant %q; apply it first", token.Tenant)
	}
	others, err := tx.TunnelTokens(token.Tenant, "", MaxOwnTunnelTokens)
	if len(others) == MaxOwnTunnelTokens {
		return refuse(Conflict, "", "the tenant has %d tokens for tunnels, which is the limit; revoke one, or let connectors share one", MaxOwnTunnelTokens)
	}
	return err
}

// findToken returns the token of that name which the actor may revoke, or the zero Token.
func findToken(tx *store.Tx, actor Actor, name string) (store.Token, error) {
	if actor.Tenant == "" {
		return tx.Token(name)
	}
	for _, name := range []string{name, actor.ownName(name)} {
		if token, err := tx.Token(name); err != nil || token.Scope == wire.ScopeTunnel && token.Tenant == actor.Tenant {
			return token, err
		}
	}
	return store.Token{}, nil
}

// announceToken tells the nodes of a token that has come or gone, if it is a tunnel's.
func announceToken(tx *store.Tx, token store.Token) error {
	if token.Scope != wire.ScopeTunnel {
		return nil
	}
	return tx.Restamp(token.Hash[0])
}
