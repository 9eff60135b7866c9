package acme

import (
	"context"
	"sync"
	"time"
)

// gate keeps a crowd of hosts from swamping a CA, which would fail their validations. It has a
// few places, and takes each back after hold, so that work which hangs does not keep one.
type gate struct {
	places chan struct{}
	hold   time.Duration
}

func newGate(places int, hold time.Duration) gate {
	return gate{places: make(chan struct{}, places), hold: hold}
}

// enter waits for a place, in order of arrival, or for ctx to end.
func (g gate) enter(ctx context.Context) (leave func()) {
	select {
	case g.places <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-g.places })
	timer := time.AfterFunc(g.hold, free)
	return func() {
		timer.Stop()
		free()
	}
}
