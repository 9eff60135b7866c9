package supervisor

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// ingressDrain is how long an ingress may hold a connection: while its client is
// silent, and then while no worker takes it.
const ingressDrain = 25 * time.Second

// leaver is a child that has lost its place, and has not ended yet. Its end is
// nobody's fault.
type leaver struct {
	node.Service
	PID int
	// Told is when it was asked to drain.
	Told time.Time
	// Bloated says that it lost its place for its memory.
	Bloated bool `json:",omitempty"`
}

// bloatedDrain is the longest that a leaver may keep memory which nothing explains.
const bloatedDrain = 30 * time.Second

func (l *leaver) tell() {
	if l.Told.IsZero() {
		l.Told = time.Now()
		node.Drain(l.PID)
	}
}

// patience returns how long it has to drain.
func (l *leaver) patience(drainTimeout time.Duration) time.Duration {
	switch {
	case l.Bloated:
		return min(drainTimeout, bloatedDrain) + stopWithin
	case l.Role == node.Ingress:
		return ingressDrain + stopWithin
	case seated(l.Role) || carries(l.Role):
		return drainTimeout + stopWithin
	}
	return stopWithin
}

// replace gives a place to a process of a binary. One that serves does so
// until its successor does. Any other ends first: two must not write the same files.
func (s *supervisor) replace(p *place, next *binary) {
	p.binary, p.backOff, p.due = next, 0, time.Time{}
	if p.pid == 0 {
		return
	}
	s.leaving = append(s.leaving, &leaver{Service: p.Service, PID: p.pid})
	if p.succeeding = p.serves() && p.running(); p.serves() && !p.ran() {
		kill(p.pid) // or it could announce itself after its successor has
	}
	p.pid, p.started = 0, time.Time{} // its successor is no restart
	if p.Role == node.Ingress {
		s.board.Ingress[p.Index].Share(startWithin + ingressDrain)
	}
}

// dismiss has a place's processes drain now, whether or not another is to follow.
func (s *supervisor) dismiss(p *place) {
	if p.pid != 0 {
		s.replace(p, p.binary)
		p.shown.SetState(board.Down) // only the process itself can show that it drains
	}
	p.succeeding, p.started, p.backOff, p.due = false, time.Time{}, 0, time.Time{}
	for _, l := range s.leaving {
		if l.Service == p.Service {
			l.tell()
		}
	}
}

// left takes the end of a leaver.
func (s *supervisor) left(gone *leaver) {
	s.leaving = slices.DeleteFunc(s.leaving, func(l *leaver) bool { return l == gone })
	if p := s.place(gone.Service); p != nil && p.pid == 0 && (p.Role == node.Cell || carries(p.Role)) {
		p.vacate()
		s.discardOffers(p)
	}
}

// awaitsLeaver reports whether a place must stay empty for now.
func (s *supervisor) awaitsLeaver(p *place) bool {
	return !p.serves() && slices.ContainsFunc(s.leaving, func(l *leaver) bool { return l.Service == p.Service })
}

// seeOff drains the leavers whose time has come, and kills those that take too long.
// It returns the time until it has more to do.
func (s *supervisor) seeOff() time.Duration {
	next := time.Hour
	for _, l := range s.leaving {
		if p := s.place(l.Service); l.Told.IsZero() && p != nil && p.serves() && !p.running() && (p.Role != node.Cell || p.pid != 0) {
			next = min(next, watchEvery)
			continue
		}
		l.tell()
		if left := l.patience(s.config.DrainTimeout) - time.Since(l.Told); left > 0 {
			next = min(next, left)
		} else {
			kill(l.PID)
		}
	}
	return next
}
