package board

import (
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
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
//
// A slot belongs to the process that first took it until that process ends, so a
// worker that is draining and its successor never write the same one.
type Crumbs struct {
	used   atomic.Uint64 // slots past this have never been written
	holder atomic.Int32  // the process whose work is shown
	_      [52]byte
	slots  [1 << 14]Crumb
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
func (c *Crumbs) InFlight() []Work {
	var work []Work
	holder := c.holder.Load()
	for i := range min(c.used.Load(), uint64(len(c.slots))) {
		slot := &c.slots[i]
		start, phase := slot.start.Load(), Phase(slot.phase.Load())
		if tenant := slot.tenant.load(); phase != 0 && slot.owner.Load() == holder && slot.start.Load() == start {
			work = append(work, Work{Tenant: tenant.String(), Phase: phase, Start: Time(start)})
		}
	}
	return work
}

// Recent returns the work that is in flight, and the last few pieces that have ended.
func (c *Crumbs) Recent() []Work { return c.InFlight() }

// Trail is a worker's own handle on its Crumbs.
type Trail struct {
	crumbs *Crumbs
	pid    int32

	mu   sync.Mutex
	free []*Crumb
	// next is the first slot that may have no owner, as of the last sweep.
	next  int
	swept Time
}

// NewTrail wipes what an earlier worker left. Only the worker itself may call it.
func (c *Crumbs) NewTrail() *Trail { return c.newTrail(ownPID) }

func (c *Crumbs) newTrail(pid int32) *Trail {
	t := &Trail{crumbs: c, pid: pid}
	t.sweep(map[int32]bool{pid: true})
	c.holder.Store(pid)
	return t
}

// sweep frees the slots of processes that have ended. ended holds what is known of that.
func (t *Trail) sweep(ended map[int32]bool) {
	t.next, t.swept = 0, Now()
	for i := range min(t.crumbs.used.Load(), uint64(len(t.crumbs.slots))) {
		slot := &t.crumbs.slots[i]
		owner := slot.owner.Load()
		if _, known := ended[owner]; !known {
			ended[owner] = owner != 0 && errors.Is(unix.Kill(int(owner), 0), unix.ESRCH)
		}
		if ended[owner] {
			slot.phase.Store(0)
			slot.owner.CompareAndSwap(owner, 0)
		}
	}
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
		return crumb
	}
	c := t.crumbs
	if t.next == len(c.slots) && c.holder.Load() == t.pid && Now().Sub(t.swept) > time.Second {
		t.sweep(map[int32]bool{})
	}
	for t.next < len(c.slots) {
		crumb = &c.slots[t.next]
		if t.next++; crumb.owner.CompareAndSwap(0, t.pid) {
			for used := c.used.Load(); used < uint64(t.next) && !c.used.CompareAndSwap(used, uint64(t.next)); {
				used = c.used.Load()
			}
			return crumb
		}
	}
	return nil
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
