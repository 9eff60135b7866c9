package pool

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// tenure is how long an owner with work keeps a sandbox in a full pool for which others wait.
const tenure = 50 * time.Millisecond

// acquire returns a sandbox for the caller to release, or why the job has failed, or
// neither where the sandboxes are down. A job that comes again goes first.
func (p *Pool) acquire(job sandbox.Job, again bool, divertAt time.Time) (*process, *sandbox.Failure) {
	s, o, w, refusal := p.enter(job, again, divertAt)
	if w == nil {
		return s, refusal
	}
	timer := time.NewTimer(time.Until(job.Deadline))
	defer timer.Stop()
	select {
	case s = <-w.turn:
		return s, nil
	case <-timer.C:
	}
	p.mu.Lock()
	if at := slices.Index(o.queue, w); at >= 0 {
		o.queue = slices.Delete(o.queue, at, at+1)
	} else {
		s = <-w.turn
	}
	refusal = p.tooLate(o)
	p.mu.Unlock()
	p.handBack(s)
	return nil, refusal
}

// handBack returns a sandbox that has not been used. It may be nil.
func (p *Pool) handBack(s *process) {
	if s != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.putBack(s, time.Now())
	}
}

// enter returns a sandbox, a place in an owner's queue, or a refusal.
func (p *Pool) enter(job sandbox.Job, again bool, divertAt time.Time) (*process, *owner, *waiter, *sandbox.Failure) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, nil, sandbox.Fail(sandbox.Unavailable, "the sandboxes have been closed")
	}
	o := p.owners[job.Owner]
	if o == nil {
		o = &owner{name: job.Owner}
		p.owners[job.Owner] = o
		p.warm = p.warm || p.options.StayWarm
		p.keepSweeping()
	}
	if refusal := p.refusal(o, job, now, again, divertAt); refusal != nil {
		if p.broken() { // no job waits, so nothing else may ask for the start that mends it
			p.supply(now)
		}
		return nil, nil, nil, refusal
	}
	o.dismissed = false
	if last := len(o.idle) - 1; last >= 0 {
		s := o.idle[last]
		o.idle = o.idle[:last]
		o.hand(s, now)
		return s, nil, nil, nil
	}
	w, at := &waiter{turn: make(chan *process, 1), divertAt: divertAt}, len(o.queue)
	if at == 0 {
		o.crowded = now
	} else if again {
		at = 0
	}
	o.queue = slices.Insert(o.queue, at, w)
	p.attend(o, now)
	return nil, o, w, nil
}

func (p *Pool) refusal(o *owner, job sandbox.Job, now time.Time, again bool, divertAt time.Time) *sandbox.Failure {
	left := job.Deadline.Sub(now)
	switch {
	case left <= 0, p.broken() && o.processes == 0 && !p.mayDivert(divertAt, now):
		return p.tooLate(o)
	case again:
	case len(o.queue) >= MaxQueue:
		return sandbox.Fail(sandbox.Busy, "%d of the tenant's runs were waiting already", MaxQueue)
	case o.expectedWait() > left:
		return sandbox.Fail(sandbox.Busy, "the tenant's %d waiting runs would have kept it past its deadline", len(o.queue))
	}
	return o.recall(job.Program, now)
}

// tooLate explains why an owner's job has got no sandbox.
func (p *Pool) tooLate(o *owner) *sandbox.Failure {
	switch {
	case o.processes > 0:
		return sandbox.Fail(sandbox.Busy, "it waited for the tenant's other runs until its deadline")
	case p.down != nil:
		return sandbox.Fail(sandbox.Unavailable, "no sandbox is running: %v", p.down)
	case p.full:
		return sandbox.Fail(sandbox.Busy, "all %d sandboxes were in use until its deadline", p.options.Size)
	case o.demoted(time.Now()):
		return sandbox.Fail(sandbox.Busy, "the tenant's scripts have ended sandboxes faster than they are replaced")
	}
	return sandbox.Fail(sandbox.Unavailable, "no sandbox started in time")
}

// release takes back a sandbox, with what became of its last order. A mishap ends it.
func (p *Pool) release(s *process, failure *sandbox.Failure, mishap *mishap) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	o := s.owner
	if s.order.verb == sandbox.Run || s.order.verb == sandbox.Vet {
		took := now.Sub(s.began)
		if mishap == nil || !mishap.ending.outside() {
			o.timeRun(min(took, s.budget+grace))
		}
		o.work(min(s.used, took), now)
	} else if s.order.verb != 0 && failure != nil && failure.Cause <= sandbox.Crashed && mishap != errCutShort {
		o.remember(s.order.digest, failure, now.Add(probation))
	}
	if mishap != nil {
		p.lose(s, mishap, now)
		return
	}
	if failure != nil && failure.Cause.Runaway() {
		o.offend(now)
	}
	if s.lowered != s.shownLowered && !s.dropped {
		s.shownLowered = true
		p.options.Observer.Changed(s.pid, o.name.Tenant, true)
	}
	p.putBack(s, now)
}

// putBack finds a sandbox its next job, unless it has had its day.
func (p *Pool) putBack(s *process, now time.Time) {
	switch o := s.owner; {
	case s.dropped:
	case s.hasExited():
		p.lose(s, s.postMortem(), now)
	case o.dismissed && len(o.queue) == 0, s.lowered && !o.demoted(now): // no priority can be raised again
		p.end(s, Retired)
	case p.full && now.Sub(s.assigned) > tenure && len(o.queue) > 0:
		p.end(s, Evicted)
	default:
		o.offer(s, now)
	}
	p.attend(s.owner, now)
}
