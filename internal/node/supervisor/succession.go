package supervisor

import (
	"slices"
	"time"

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
}

// replace gives a place to a process of another binary. A worker or an ingress serves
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

// awaitsLeaver reports whether a place must stay empty for now.
func (s *supervisor) awaitsLeaver(p *place) bool {
	return !p.serves() && slices.ContainsFunc(s.leaving, func(l *leaver) bool { return l.Service == p.Service })
}

// seeOff drains the leavers whose time has come, and kills those that take too long.
// It returns the time until it has more to do.
func (s *supervisor) seeOff() time.Duration {
	next := time.Hour
	for _, l := range s.leaving {
		if p := s.place(l.Service); l.Told.IsZero() && p != nil && p.serves() && !p.running() {
			next = min(next, watchEvery)
			continue
		}
		if l.Told.IsZero() {
			l.Told = time.Now()
			node.Drain(l.PID)
		}
		patience := map[node.Role]time.Duration{node.Worker: s.config.DrainTimeout, node.Ingress: ingressDrain}[l.Role] + stopWithin
		if left := patience - time.Since(l.Told); left > 0 {
			next = min(next, left)
		} else {
			kill(l.PID)
		}
	}
	return next
}
