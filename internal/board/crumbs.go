package board

import (
	"net/netip"
	"sync/atomic"
)

// Phase is what a worker is doing for a tenant.
type Phase uint32

// The phases. Zero marks a free slot. Work that is Forwarding or Waiting is, but for
// moments, waiting: for its origin, or for its client.
const (
	Loading Phase = iota + 1
	Handshaking
	Routing
	Forwarding
	Waiting
)

func (p Phase) String() string {
	return [...]string{"free", "load", "handshake", "route", "origin", "client"}[p%6]
}

// Waits reports whether work in this phase is waiting rather than running.
func (p Phase) Waits() bool { return p == Forwarding || p == Waiting }

// Crumbs has a slot for each piece of work in flight in one worker. After a crash
// they tell whose work it was. Work beyond the last slot goes unrecorded.
//
// A slot belongs to the process that first took it until that process ends, so a
// worker that is draining and its successor never write the same one.
type Crumbs struct {
	used    atomic.Uint64 // slots past this have never been written
	holder  atomic.Int32  // the process whose work is shown
	_       [52]byte
	slots   [1 << 14]Crumb
	details [detailed]detail
}

// Crumb is one slot. A nil Crumb ignores all calls.
type Crumb struct {
	tenant sharedName
	start  atomic.Int64
	phase  atomic.Uint32
	owner  atomic.Int32
}

// Enter records that the work has reached a phase.
func (c *Crumb) Enter(phase Phase) {
	if c != nil {
		c.phase.Store(uint32(phase))
	}
}

// Phase returns the phase that the work has reached, and zero once it has ended.
func (c *Crumb) Phase() Phase {
	if c == nil {
		return 0
	}
	return Phase(c.phase.Load())
}

// Work is a copy of one Crumb.
type Work struct {
	Tenant string
	Phase  Phase
	Start  Time
	// End is zero for work that is in flight.
	End Time
	// Client, Method and Path describe the request, as far as they were recorded. Path
	// is normalised, has no query, and may be cut short.
	Client       netip.Addr
	Method, Path string
}

// InFlight returns the work that is under way, or was when the worker died.
func (c *Crumbs) InFlight() []Work { return c.work(false) }

// Recent returns the work that is in flight, and the last few dozen pieces that have
// ended, in no order.
func (c *Crumbs) Recent() []Work { return c.work(true) }

func (c *Crumbs) work(withEnded bool) (found []Work) {
	holder := c.holder.Load()
	for i := range min(c.used.Load(), uint64(len(c.slots))) {
		slot := &c.slots[i]
		work := Work{Start: Time(slot.start.Load()), Phase: slot.Phase()}
		if work.Phase == 0 && !withEnded || slot.owner.Load() != holder {
			continue
		}
		inFlight, tenant := work.Phase != 0, slot.tenant.load()
		if d := c.detail(slot); d != nil && d.start == work.Start && (inFlight || d.end != 0) {
			d.addTo(&work)
		}
		if (inFlight || work.End != 0) && Time(slot.start.Load()) == work.Start {
			work.Tenant = tenant.String()
			found = append(found, work)
		}
	}
	return found
}
