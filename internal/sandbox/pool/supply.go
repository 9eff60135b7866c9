package pool

import (
	"runtime"
	"slices"
	"time"
)

const (
	// startsAtOnce bounds the processes that are starting for owners that wait. Spares
	// start one at a time.
	startsAtOnce = 4
	// A start that takes over slowStart shows that the machine is busy, perhaps with other
	// pools' starts for which requests wait. No spare is then started for as long again.
	slowStart = 60 * time.Millisecond
	// crowdedFor is how long an owner's queue must last for a second sandbox to pay.
	crowdedFor = 100 * time.Millisecond
)

// supplies is how owners come by sandboxes. The pool's lock guards it.
type supplies struct {
	// blanks are ready and have no owner.
	blanks   []*process
	starting int
	// hungry has the owners that wait for a sandbox, in turn. full says that one waits for room.
	hungry []*owner
	full   bool
	// down is why a sandbox was lost by no script's doing, until the next is ready.
	down error
	// failures counts the starts in a row that have failed by themselves, and blows those
	// that were killed or halted from outside.
	failures, blows      int
	nextStart, nextSpare time.Time
	// struck is when the latest blow put off the next start, and pause by how much.
	struck time.Time
	pause  time.Duration
	// alarm calls supply at alarmAt, unless that is zero.
	alarm   *time.Timer
	alarmAt time.Time
}

// attend follows a change in an owner's jobs or sandboxes.
func (p *Pool) attend(o *owner, now time.Time) {
	if !o.hungry && p.wants(o, now) {
		o.hungry, p.hungry = true, append(p.hungry, o)
	}
	if len(p.hungry) > 0 {
		p.supply(now)
	}
}

// wants reports whether an owner should get another sandbox. A second never takes another's room.
func (p *Pool) wants(o *owner, now time.Time) bool {
	if len(o.queue) == 0 || o.processes != 1 {
		return len(o.queue) > 0 && o.processes == 0
	}
	return now.Sub(o.crowded) > crowdedFor && !o.suspect(now) && p.owned < p.options.Size/2 && runtime.NumCPU() > 1
}

// spares is how many blanks the pool keeps.
func (p *Pool) spares() int {
	switch {
	case p.warm && len(p.owners) > 0:
		return 2
	case p.warm, p.down != nil && len(p.owners) > 0:
		return 1
	}
	return 0
}

// supply gives blanks to the owners that wait, and starts what is then missing.
func (p *Pool) supply(now time.Time) {
	if p.closed {
		return
	}
	unfed := 0
	p.full = false
	p.hungry = slices.DeleteFunc(p.hungry, func(o *owner) bool {
		switch {
		case p.full || !p.wants(o, now) || !p.due(o.nextStart, now):
		case len(p.blanks) <= p.keptFrom(o, now):
			unfed++
		case p.makeRoom():
			p.feed(o, now)
		default:
			p.full = true
		}
		if p.down != nil && o.processes == 0 {
			o.turnAway(func(w *waiter) bool { return p.mayDivert(w.divertAt, now) || p.broken() })
		}
		o.hungry = p.wants(o, now)
		return !o.hungry
	})
	for (p.starting < min(unfed, startsAtOnce) || p.starting == 0 && len(p.blanks) < p.spares() && p.due(p.nextSpare, now)) && p.due(p.nextStart, now) {
		p.starting++
		p.alive.Add(1)
		go p.start()
	}
}

// makeRoom reports whether a blank may get an owner. It ends the sandbox that has been idle
// longest, if it must. That waits for the blank, or a crowd of cold owners would end at
// once the sandboxes that are most in use.
func (p *Pool) makeRoom() bool {
	if p.owned < p.options.Size {
		return true
	}
	var oldest *process
	for s := range p.all {
		if s.owner != nil && !s.inHand && (oldest == nil || s.rested.Before(oldest.rested)) {
			oldest = s
		}
	}
	if oldest != nil {
		p.end(oldest, Evicted)
	}
	return oldest != nil
}

// keptFrom is how many blanks o may not have. The last is for a first sandbox of an owner
// that has not offended.
func (p *Pool) keptFrom(o *owner, now time.Time) int {
	if p.warm && (o.processes > 0 || o.suspect(now)) {
		return 1
	}
	return 0
}

// feed gives o a blank.
func (p *Pool) feed(o *owner, now time.Time) {
	s := p.blanks[0]
	p.blanks = slices.Delete(p.blanks, 0, 1)
	s.owner, s.assigned = o, now
	o.processes++
	p.owned++
	p.options.Observer.Changed(s.pid, o.name.Tenant, false)
	o.offer(s, now)
}

// due reports whether a time has come. If not, supply is called again when it has.
func (p *Pool) due(at, now time.Time) bool {
	if !now.Before(at) {
		return true
	}
	if p.alarmAt.IsZero() || at.Before(p.alarmAt) {
		if p.alarmAt = at; p.alarm != nil {
			p.alarm.Stop()
		}
		p.alarm = time.AfterFunc(at.Sub(now), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.alarmAt = time.Time{}
			p.supply(time.Now())
		})
	}
	return false
}
