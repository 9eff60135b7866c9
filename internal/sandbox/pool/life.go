package pool

import (
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// The pause after a start that has failed doubles from firstPause to longestPause.
	firstPause, longestPause = 5 * time.Millisecond, time.Second
	// That after a blow from outside doubles up to longestRecoil, until starts have had calm.
	longestRecoil, calm = 100 * time.Millisecond, 250 * time.Millisecond
	// After so many failures or blows in a row, jobs no longer wait for a start.
	hopelessFailures, hopelessBlows = 4, 64
	sweepEvery                      = time.Second
)

func (p *Pool) broken() bool { return p.failures >= hopelessFailures || p.blows >= hopelessBlows }

// start makes a blank, which p.starting and p.alive count already.
func (p *Pool) start() {
	pprof.SetGoroutineLabels(context.Background()) // whoever asked, the blank may go to another
	s, err := spawn(p.options.Program, &p.forks)
	if err != nil {
		p.failedToStart(nil, &mishap{ending: Stillborn, what: err.Error()})
		p.alive.Done()
		return
	}
	s.yield(p.options.Nice, true)
	p.mu.Lock()
	p.all[s] = struct{}{}
	if p.options.Observer.Spawned(s.pid); p.closed {
		p.end(s, Retired)
	}
	p.mu.Unlock()
	go p.bury(s)
	hello, mishap := s.greet()
	if mishap != nil {
		p.failedToStart(s, mishap)
		return
	}
	s.yield(p.options.Nice, false)
	p.options.Observer.Started(hello.Defences)
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starting--
	if took := now.Sub(s.born); took > slowStart {
		p.nextSpare = now.Add(min(took, longestPause))
	}
	p.defences, p.down, p.failures, p.blows, s.inHand = hello.Defences, nil, 0, 0, false
	if s.hasExited() {
		p.lose(s, s.postMortem(), now)
	} else if !s.dropped {
		p.blanks = append(p.blanks, s)
		p.options.Observer.Changed(s.pid, "", false)
		p.supply(now)
		p.keepSweeping()
	}
}

// failedToStart ends s, unless it is nil, and puts off the next start. A blow from outside
// says nothing of how that will go.
func (p *Pool) failedToStart(s *process, mishap *mishap) {
	now, ending := time.Now(), mishap.ending
	p.mu.Lock()
	p.starting--
	wasBroken := p.broken()
	if p.down = mishap; ending.outside() {
		p.recoil(s.born, now)
		p.blows++
	} else {
		ending, p.nextStart = Stillborn, now.Add(min(firstPause<<min(p.failures, 16), longestPause))
		p.failures++
	}
	if s != nil {
		p.end(s, ending)
	}
	news := p.broken() && !wasBroken
	p.supply(now)
	p.mu.Unlock()
	if news {
		p.options.Observer.CannotStart(mishap)
	}
}

// recoil puts off the next start after a blow from outside, so that whatever keeps killing
// sandboxes does not have the node do nothing but start them. All that were alive at one
// blow count as one.
func (p *supplies) recoil(born, now time.Time) {
	if born.Before(p.struck) {
		return
	}
	if now.Sub(p.struck) > p.pause+calm {
		p.pause = 0
	}
	p.struck, p.pause = now, min(max(2*p.pause, firstPause), longestRecoil)
	p.nextStart = now.Add(p.pause)
}

// bury reaps a process when it exits. If it is in a caller's hand, the rest is left to that.
func (p *Pool) bury(s *process) {
	defer p.alive.Done()
	s.reap()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.inHand {
		p.lose(s, s.postMortem(), time.Now())
	}
}

// lose ends a sandbox that has come to grief, and sees to its replacement.
func (p *Pool) lose(s *process, mishap *mishap, now time.Time) {
	if s.dropped {
		return
	}
	p.end(s, mishap.ending)
	if mishap.ending.outside() {
		p.down = mishap
		p.recoil(s.born, now)
	}
	o := s.owner
	switch {
	case o == nil:
		if !mishap.ending.outside() {
			p.down, p.nextStart = mishap, now.Add(startEvery)
		}
	case mishap.ending.offence():
		o.offend(now)
		o.waste(now)
	case mishap == errAsleep: // which a script that has broken out could feign
		o.waste(now)
	}
	if o != nil {
		p.attend(o, now)
	}
	p.supply(now)
}

// end kills a sandbox and forgets it. It does not wait.
func (p *Pool) end(s *process, why Ending) {
	if s.dropped {
		return
	}
	s.dropped = true
	s.kill()
	delete(p.all, s)
	same := func(other *process) bool { return other == s }
	if o := s.owner; o != nil {
		o.idle = slices.DeleteFunc(o.idle, same)
		o.processes--
		p.owned--
	} else {
		p.blanks = slices.DeleteFunc(p.blanks, same)
	}
	p.options.Observer.Ended(s.pid, why)
}

// keepSweeping has sweep called for as long as the pool knows an owner, or has a blank too many.
func (p *Pool) keepSweeping() {
	if !p.sweeping && (len(p.owners) > 0 || len(p.blanks) > p.spares()) {
		p.sweeping = true
		time.AfterFunc(pace.Until(min(sweepEvery, p.options.Idle)), p.sweep)
	}
}

// sweep ends the sandboxes that have long had no job or do not rest, and forgets the
// owners that are gone.
func (p *Pool) sweep() {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.all {
		switch {
		case s.inHand || s.owner == nil:
		case now.Sub(s.rested) > p.options.Idle:
			p.end(s, Idle)
		case s.lowered && !s.owner.demoted(now):
			p.end(s, Retired)
		case s.restless(s.clock()):
			p.lose(s, errRestless, now)
		}
	}
	for name, o := range p.owners {
		if o.vacant() && (o.dismissed || o.clean(now)) {
			delete(p.owners, name)
		}
	}
	for len(p.hungry) == 0 && len(p.blanks) > p.spares() {
		p.end(p.blanks[0], Idle)
	}
	p.sweeping = false
	p.keepSweeping()
	p.supply(now)
}
