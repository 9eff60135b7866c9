// Package census carries tenants' counts from the workers to the agent and on to control, and
// keeps what the workers have found of origins.
//
// A request only adds to counters in its worker's memory. One goroutine there collects them each
// second, so an agent or a control that is dead or stuck costs history and nothing else. Each
// step holds a bounded pile while the next is away. While no request ends, nothing wakes.
package census

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A worker holds so many bytes of counts for the agent, and so many origins' news.
	workerRoom    = 8 << 20
	workerOrigins = 4096
	// A parcel has about parcelSize bytes of counts, and the news of parcelOrigins.
	parcelSize    = 256 << 10
	parcelOrigins = 256
	// writeWithin is how long a worker waits for the agent before it collects again.
	writeWithin = 500 * time.Millisecond
	// farewell is how long a process that is ending tries to pass on what it holds.
	farewell = 250 * time.Millisecond
)

// parcel is one line of JSON from a worker to the agent. The two may be of different
// releases, so fields are only added.
type parcel struct {
	Tenants []wire.TenantTally `json:"tenants,omitempty"`
	Origins []tally.OriginNews `json:"origins,omitempty"`
}

func desk(child *node.Child, pid int) node.Desk {
	return node.Desk{Seed: child.Seed, PID: pid, Name: "census"}
}

// Counter is a worker's part.
type Counter struct {
	// Book is where its tenants get their sheets.
	Book    *tally.Book
	pile    *tally.Pile
	origins *tally.OriginLog
	dial    func() (net.Conn, error)
	conn    net.Conn
	// line is the parcel that is on its way, of which conn has taken written bytes.
	line    []byte
	written int

	stop context.CancelFunc
	done chan struct{}
}

// Open starts counting for the worker that child is.
func Open(child *node.Child) *Counter {
	return open(func() (net.Conn, error) {
		agent := node.Service{Role: node.Agent}.On(child.Board)
		return desk(child, int(agent.PID.Load())).Dial(context.Background())
	})
}

func open(dial func() (net.Conn, error)) *Counter {
	ctx, stop := context.WithCancel(context.Background())
	c := &Counter{
		Book: tally.NewBook(), pile: tally.NewPile(workerRoom), origins: tally.NewOriginLog(workerOrigins),
		dial: dial, stop: stop, done: make(chan struct{}),
	}
	go c.run(ctx)
	return c
}

func (c *Counter) run(ctx context.Context) {
	defer close(c.done)
	defer c.hangUp()
	for more := true; more; {
		if c.line == nil {
			select {
			case <-c.Book.Marked:
			case <-ctx.Done():
			}
		}
		// On the second, when the worker wakes anyway. The counts are of the second before.
		more = pace.Sleep(ctx, pace.Until(time.Second))
		c.Book.Collect(time.Now().Add(-time.Second/2), c.pile, c.origins)
		for until := time.Now().Add(writeWithin); c.pack(); c.line = nil {
			// A connection that fails may be to an earlier agent, so a new one is tried at once.
			if connected := c.conn != nil; !c.send(until) && (!connected || !c.send(until)) {
				break
			}
		}
	}
}

// pack reports whether there is a line to send.
func (c *Counter) pack() bool {
	if c.line == nil {
		if p := (parcel{c.pile.Take(parcelSize, parcelSize), c.origins.Take(parcelOrigins)}); p.Tenants != nil || p.Origins != nil {
			text, _ := json.Marshal(p) // fails only for a year past 9999
			c.line, c.written = append(text, '\n'), 0
		}
	}
	return c.line != nil
}

// send goes on with the line. An agent drops one that is cut short, so the next gets all of it.
func (c *Counter) send(until time.Time) bool {
	if c.conn == nil {
		conn, err := c.dial()
		if err != nil {
			return false
		}
		c.conn, c.written = conn, 0
	}
	_ = c.conn.SetWriteDeadline(until)
	n, err := c.conn.Write(c.line[c.written:])
	if c.written += n; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.hangUp()
	}
	return err == nil
}

func (c *Counter) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// Close passes on what it can within a moment. Later counts are lost.
func (c *Counter) Close() {
	c.stop()
	select {
	case <-c.done:
	case <-time.After(farewell):
	}
}
