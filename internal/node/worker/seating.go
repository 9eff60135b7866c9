package worker

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Seats implements edge.Seating.
func (d *directory) Seats(host []byte) (tenant string, seats []int) {
	if place, _ := d.places.Try(host); place != nil {
		return place.Tenant, place.Seats()
	}
	return "", nil
}

func (d *directory) isCell() bool { return d.index >= len(d.board.Workers) }

// seated reports whether the rulings leave a tenant here. A shared worker asks only of
// those whose shard it is in.
func (d *directory) seated(name string) bool {
	rulings, _ := d.rulings.Latest()
	if cells := (*rulings)[name].Cells; len(cells) > 0 {
		return slices.Contains(cells, d.index)
	}
	return !d.isCell()
}

// leftToSuccessor reports whether a tenant of this seat is only the next process's. A cell
// that drains may be a culprit's, and its seat may have gone to another tenant.
func (d *directory) leftToSuccessor(name string) bool {
	if !d.isCell() || !d.self.Succeeded() {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.loaded.Contains(name)
}

// suspectsStay is how long a shared worker keeps loaded a tenant that is only suspected.
// Most are soon cleared, and the shield tells a release that crashes without requests
// from its neighbours by whose stays end in a second crash.
const suspectsStay = 2 * time.Second

// outstayed reports whether a tenant is to be released for being served elsewhere.
// The caller holds the lock.
func (d *directory) outstayed(e *entry) bool {
	if d.seated(e.name) {
		e.unseated = 0
		return false
	}
	now := board.Now()
	e.unseated = cmp.Or(e.unseated, now)
	rulings, _ := d.rulings.Latest()
	return d.isCell() || (*rulings)[e.name].State != wire.Suspected || now.Sub(e.unseated) > suspectsStay
}

// Ingress and a worker read the same rulings, but not at the same moment, and an ingress
// from before an upgrade has no way to cells. So a connection may come straight back.
const (
	// Each time, it waits for as long as that has gone on, up to maxBouncePause. After
	// bouncePatience it is given up.
	maxBouncePause = 100 * time.Millisecond
	bouncePatience = 10 * time.Second
	// A connection that has not come back for bounceMemory has found its place.
	bounceMemory = time.Second
	// maxBouncing bounds the connections that are remembered.
	maxBouncing = 4096
)

// bounces are the connections that have lately come to the wrong worker, by client.
type bounces struct {
	mu     sync.Mutex
	recent *simplelru.LRU[netip.AddrPort, bouncing]
}

type bouncing struct{ first, last board.Time }

// note returns for how long a client's connection has kept coming back.
func (b *bounces) note(client netip.AddrPort, now board.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recent == nil {
		b.recent, _ = simplelru.NewLRU[netip.AddrPort, bouncing](maxBouncing, nil) // fails only on a wrong size
	}
	seen, known := b.recent.Get(client)
	if !known || now.Sub(seen.last) > bounceMemory {
		seen.first = now
	}
	b.recent.Add(client, bouncing{seen.first, now})
	return now.Sub(seen.first)
}

// Bounce implements edge.Seating.
func (d *directory) Bounce(peer message.Peer) bool {
	lasted := d.bounces.note(peer.Addr, board.Now())
	if lasted > bouncePatience {
		return false
	}
	time.Sleep(min(lasted, maxBouncePause))
	return true
}
