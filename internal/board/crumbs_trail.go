package board

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Trail is a worker's own handle on its Crumbs.
type Trail struct {
	crumbs *Crumbs
	pid    int32

	mu sync.Mutex
	// free has the slots with a detail that can be taken, and bare those without.
	free, bare []*Crumb
	// ended is a ring of the slots that are not free yet, and oldest its start.
	ended  [keptEnded]*Crumb
	oldest uint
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
			if d := t.crumbs.detail(slot); d != nil {
				d.end = 0
			}
			slot.phase.Store(0)
			slot.owner.CompareAndSwap(owner, 0)
		}
	}
}

// Begin records a piece of work, until End.
func (t *Trail) Begin(tenant *Name, phase Phase, start Time) *Crumb {
	crumb := t.take()
	if crumb != nil {
		if d := t.crumbs.detail(crumb); d != nil {
			d.reset(start)
		}
		crumb.start.Store(int64(start))
		crumb.tenant.store(tenant)
		crumb.Enter(phase)
	}
	return crumb
}

func (t *Trail) take() (crumb *Crumb) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stack := range [...]*[]*Crumb{&t.free, &t.bare} {
		if last := len(*stack) - 1; last >= 0 {
			crumb, *stack = (*stack)[last], (*stack)[:last]
			return crumb
		}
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

// End records that a crumb's work is over. The crumb is not to be used again.
func (t *Trail) End(crumb *Crumb) { t.EndAt(crumb, Now()) }

// EndAt is End for a caller that has just read the clock.
func (t *Trail) EndAt(crumb *Crumb, now Time) {
	if crumb == nil {
		return
	}
	d := t.crumbs.detail(crumb)
	if d != nil {
		d.phase, d.end = uint8(crumb.Phase()), now
	}
	crumb.Enter(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	if d == nil {
		t.bare = append(t.bare, crumb)
		return
	}
	place := &t.ended[t.oldest%keptEnded]
	if *place != nil {
		t.crumbs.detail(*place).end = 0
		t.free = append(t.free, *place)
	}
	*place = crumb
	t.oldest++
}
