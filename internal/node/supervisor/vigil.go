package supervisor

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/liveness"
	"github.com/bulkhead/bulkhead/internal/node/muster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// overdue is the age at which a beat is late enough for a look at the process's threads.
const overdue = 300 * time.Millisecond

// noticeStops follows SIGCHLD, which a child's stop also sends.
func (s *supervisor) noticeStops() {
	for _, p := range s.places {
		if p.pid != 0 && s.warden != nil && (p.serves() || p.Role == node.Spare) && halted(p.pid) && !s.ward(p.pid).stopped {
			s.ward(p.pid).stopped, s.round.due = true, min(s.round.due, board.Now())
		}
	}
}

// judge kills the processes that have stopped working. The agent and control may be
// silent for as long as they like, and an upgrade's probation judges its own.
func (s *supervisor) judge(now board.Time) {
	r := &s.round
	tick := r.clock.Tick(now.Sub(r.last), now.Sub(r.due), r.continued, s.allStopped())
	r.continued = false
	for _, p := range s.places {
		if p.pid == 0 || !p.serves() && p.Role != node.Spare || s.probation.covers(p) {
			continue
		}
		life, at := s.signsOfLife(p)
		w := s.ward(p.pid)
		look := liveness.Look{Life: life, Starting: !p.ran(), Unneeded: p.Role == node.Spare}
		switch {
		case !look.Starting && !look.Unneeded && at == 0:
			continue
		case look.Unneeded || !seated(p.Role) && p.shown.State() == board.Draining:
			look.Life, look.Beatless = 0, true
		}
		if w.stopped = (w.stopped || tick.Paused) && halted(p.pid); w.stopped || !look.Beatless && (look.Starting || now.Sub(at) > overdue) {
			look.CPU, look.Threads = w.meter.Threads()
			r.stirred = now
		}
		switch w.watch.See(tick, look) {
		case liveness.Frozen:
			s.execute(p, wire.Frozen, "was frozen by a signal")
		case liveness.Hung:
			s.execute(p, wire.Hang, "stopped working")
		}
	}
	for _, l := range s.leaving {
		w, look := s.ward(l.PID), liveness.Look{Beatless: true}
		if l.Role != node.Agent && l.Role != node.Control && halted(l.PID) {
			look.CPU, look.Threads = w.meter.Threads()
		}
		if w.watch.See(tick, look) == liveness.Frozen {
			kill(l.PID)
		}
	}
}

// allStopped reports whether the node as a whole has been stopped, but for this process.
func (s *supervisor) allStopped() bool {
	for _, p := range s.places {
		if p.pid != 0 && (p.essential() || p.Role == node.Agent) && !halted(p.pid) {
			return false
		}
	}
	return true
}

// signsOfLife returns a count that moves while a process works, and the time of its last beat.
func (s *supervisor) signsOfLife(p *place) (life uint64, beat board.Time) {
	switch {
	case !p.ran():
		return 0, 0
	case !seated(p.Role):
		beat = board.Time(p.shown.Alive.Load())
		return uint64(beat), beat
	}
	seat := s.board.Seats[p.Index]
	beat = max(board.Time(seat.Beat.Load()), board.At(p.started))
	return uint64(beat) + seat.Load.Requests.Load() + seat.Load.Handshakes.Load() + seat.Load.Transfers.Load(), beat
}

// execute kills a place's process for its trouble. The place is free at once: the
// process does no more work, but may take long to give back its memory.
func (s *supervisor) execute(p *place, kind wire.IncidentKind, how string) {
	pid, ran := p.pid, p.ran()
	kill(pid)
	p.shown.Kills.Add(1)
	s.logger.Warn("a process "+how+", and is killed", append([]any{"role", p.Role, "index", p.Index, "pid", pid}, s.inHand(p)...)...)
	if s.stopping {
		return
	}
	ending := s.endingOf(p, kind, how)
	if _, beat := s.signsOfLife(p); beat != 0 && kind != wire.MemoryGrowth {
		ending.At = beat
	}
	ending.Exit = p.RecordExit(s.board, false, kind == wire.Hang)
	s.leaving = append(s.leaving, &leaver{Service: p.Service, PID: pid, Told: time.Now()})
	muster.Ended(p.shown, kind)
	s.showDue(p)
	if p.ended(ran); p.serves() && (ran || kind == wire.Frozen) {
		s.report(ending)
	}
}
