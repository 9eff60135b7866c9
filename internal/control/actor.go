package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Actor is who asks for something. The zero Actor is control itself.
type Actor struct {
	// Name is what the audit log and a document's history show.
	Name string
	// Tenant is set where the actor holds a token for that tenant alone.
	Tenant string
	// Scope is that of its token.
	Scope wire.Scope
}

type actorKey struct{}

// WithActor returns a context in which the service acts for actor.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the actor of a context.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}

// MayReach returns nil unless the actor's token is for something other than ref.
// The refusal, which is about the field at path, is the same whether or not ref exists.
func (a Actor) MayReach(ref wire.Ref, path string) *Refusal {
	if a.Tenant == "" || ref == wire.TenantRef(a.Tenant) {
		return nil
	}
	return refuse(Forbidden, path, "this token opens tenant %q alone; use an operator's token for other tenants and for templates", a.Tenant)
}

// ListOne is Tenants as a token for the named tenant sees it.
func (s *Service) ListOne(ctx context.Context, name, after string) (page wire.TenantPage, err error) {
	if name <= after {
		return wire.TenantPage{Items: []wire.TenantSummary{}}, nil
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page.Items, err = tx.Summary(wire.TenantRef(name))
		return err
	})
	return page, err
}
