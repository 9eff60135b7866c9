package control

import "context"

// Actor is who asks for something. The zero Actor is control itself.
type Actor struct {
	// Name is what the audit log and a document's history show.
	Name string
	// Tenant is set where the actor holds a token for that tenant alone.
	Tenant string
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
