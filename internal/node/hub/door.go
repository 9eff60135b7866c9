package hub

import (
	"container/list"
	"io"
	"net/netip"
	"sync"
)

const (
	// In each tick, one source may start perSource handshakes, and all unfamiliar ones
	// together allUnfamiliar. A source is familiar once a connector has been admitted from it.
	perSource     = 32
	allUnfamiliar = 128
	// maxWaiting bounds the callers that have yet to show a token.
	maxWaiting = 1024
)

// door bounds what callers can cost before they have proved who they are.
type door struct {
	capacity int

	mu     sync.Mutex
	closed bool
	// waiting has io.Closers, oldest first.
	waiting    list.List
	started    map[netip.Prefix]int
	unfamiliar int
	familiar   map[netip.Prefix]bool
}

// sourceOf returns an IPv4 address, or the /64 of an IPv6 one.
func sourceOf(address netip.Addr) netip.Prefix {
	source, _ := address.Prefix(min(address.BitLen(), 64)) // the length is in range
	return source
}

// enter returns a caller's place, or nil where it is turned away. Room is made at the cost
// of the one that has waited longest, so those who sit idle lock nobody out.
func (d *door) enter(caller io.Closer, from netip.Addr) *list.Element {
	source := sourceOf(from)
	d.mu.Lock()
	defer d.mu.Unlock()
	familiar := d.familiar[source]
	if d.closed || d.started[source] == perSource || !familiar && d.unfamiliar == allUnfamiliar {
		return nil
	}
	if d.started == nil {
		d.started = map[netip.Prefix]int{}
	}
	if d.started[source]++; !familiar {
		d.unfamiliar++
	}
	if d.waiting.Len() >= d.capacity {
		_ = d.waiting.Remove(d.waiting.Front()).(io.Closer).Close()
	}
	return d.waiting.PushBack(caller)
}

// leave may be called more than once.
func (d *door) leave(place *list.Element) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting.Remove(place)
}

// befriend notes that a connector has been admitted from an address.
func (d *door) befriend(from netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.familiar == nil || len(d.familiar) >= 2*maxConnectors {
		d.familiar = map[netip.Prefix]bool{}
	}
	d.familiar[sourceOf(from)] = true
}

func (d *door) refill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.started, d.unfamiliar = nil, 0
}

// shut turns away all who come, or still wait.
func (d *door) shut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.closed = true; d.waiting.Len() > 0; {
		_ = d.waiting.Remove(d.waiting.Front()).(io.Closer).Close()
	}
}
