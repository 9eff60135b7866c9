package board

import (
	"sync"
	"sync/atomic"
)

// Phase is what a worker is doing for a tenant.
type Phase uint32

// The phases. Zero marks a free slot.
const (
	Loading Phase = iota + 1
	Handshaking
	Routing
	Forwarding
)

func (p Phase) String() string {
	return [...]string{"free", "load", "handshake", "route", "origin"}[p%5]
}

// Crumbs has a slot for each piece of work in flight in one worker. After a crash
// they tell whose work it was. Work beyond the last slot goes unrecorded.
type Crumbs struct {
	used  atomic.Uint64 // slots past this have never been written
	slots [1 << 14]Crumb
}

// Crumb is one slot. A nil Crumb ignores all calls.
type Crumb struct {
	tenant sharedName
	start  atomic.Int64
	phase  atomic.Uint32
	_      uint32
}

// Enter records that the work has reached a phase.
func (c *Crumb) Enter(phase Phase) {
	if c != nil {
		c.phase.Store(uint32(phase))
	}
}

// Work is a copy of one Crumb.
type Work struct {
	Tenant string
	Phase  Phase
	Start  Time
}

// InFlight returns the work that is under way, or was when the worker died.
func (c *Crumbs) InFlight() []Work {
	var work []Work
	for i := range min(c.used.Load(), uint64(len(c.slots))) {
		slot := &c.slots[i]
		start, phase := slot.start.Load(), Phase(slot.phase.Load())
		if tenant := slot.tenant.load(); phase != 0 && slot.start.Load() == start {
			work = append(work, Work{Tenant: tenant.String(), Phase: phase, Start: Time(start)})
		}
	}
	return work
}

// Trail is a worker's own handle on its Crumbs.
type Trail struct {
	crumbs *Crumbs
	mu     sync.Mutex
	free   []*Crumb
}

// NewTrail wipes what an earlier worker left. Only the worker itself may call it.
func (c *Crumbs) NewTrail() *Trail {
	for i := range c.used.Swap(0) {
		c.slots[i].phase.Store(0)
	}
	return &Trail{crumbs: c}
}

// Begin records a piece of work, until End.
func (t *Trail) Begin(tenant *Name, phase Phase, start Time) *Crumb {
	crumb := t.take()
	if crumb != nil {
		crumb.start.Store(int64(start))
		crumb.tenant.store(tenant)
		crumb.Enter(phase)
	}
	return crumb
}

func (t *Trail) take() (crumb *Crumb) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.free) - 1; last >= 0 {
		crumb, t.free = t.free[last], t.free[:last]
	} else if t.crumbs.used.Load() < uint64(len(t.crumbs.slots)) {
		crumb = &t.crumbs.slots[t.crumbs.used.Add(1)-1]
	}
	return crumb
}

// End frees a crumb.
func (t *Trail) End(crumb *Crumb) {
	if crumb == nil {
		return
	}
	crumb.Enter(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free = append(t.free, crumb)
}
