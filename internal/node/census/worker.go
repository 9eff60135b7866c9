// Package census carries tenants' counts from the workers to the agent and on to control, and
// keeps what the workers have found of origins.
//
// A request only adds to counters in its worker's memory. A goroutine there collects them each
// second, so an agent or a control that is dead or stuck costs history and nothing else. Each
// step holds a bounded pile while the next is away. While no request ends, nothing wakes.
package census

import (
	"context"
	"net"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	desk = "census"
	// A worker holds so many bytes of counts for the agent, and so many origins' news.
	workerRoom    = 8 << 20
	workerOrigins = 4096
	// parcelOrigins is how many origins' news a parcel has at most.
	parcelOrigins = 256
)

// Parcel is what a worker sends the agent.
type Parcel struct {
	Tenants []wire.TenantTally `json:"tenants,omitempty"`
	Origins []tally.OriginNews `json:"origins,omitempty"`
}

// Counter is a worker's part. Close passes on what it can within a moment.
type Counter struct {
	*chute.Crew
	// Book is where its tenants get their sheets.
	Book    *tally.Book
	pile    *tally.Pile
	origins *tally.OriginLog
	// collected has a token after each collection, and is closed after the last.
	collected chan struct{}
}

// Open starts counting for the worker that child is.
func Open(child *node.Child) *Counter { return open(chute.ToAgent(child, desk)) }

func open(dial func() (net.Conn, error)) *Counter {
	c := &Counter{Book: tally.NewBook(), pile: tally.NewPile(workerRoom), origins: tally.NewOriginLog(workerOrigins), collected: make(chan struct{}, 1)}
	c.Crew = chute.NewCrew(c.collect, func(ctx context.Context) { chute.Send(ctx, c, dial) })
	c.Start()
	return c
}

// collect goes on whatever becomes of the agent, since a sheet in the book is outside every bound.
func (c *Counter) collect(ctx context.Context) {
	defer close(c.collected)
	for more := true; more; {
		select {
		case <-c.Book.Marked:
		case <-ctx.Done():
		}
		// On the second, when the worker wakes anyway. The counts are of the second before.
		more = pace.Sleep(ctx, pace.Until(time.Second))
		c.Book.Collect(time.Now().Add(-time.Second/2), c.pile, c.origins)
		select {
		case c.collected <- struct{}{}:
		default:
		}
	}
}

// Await implements chute.Source.
func (c *Counter) Await(context.Context) bool {
	for more := true; c.pile.Len()+c.origins.Len() == 0; _, more = <-c.collected {
		if !more {
			return false
		}
	}
	return true
}

// Take implements chute.Source.
func (c *Counter) Take(size int) []Parcel {
	return []Parcel{{c.pile.Take(size), c.origins.Take(parcelOrigins)}}
}
