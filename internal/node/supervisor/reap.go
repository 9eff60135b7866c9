package supervisor

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// reap collects every process that has ended.
func (s *supervisor) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if pid == s.trial.pid {
			s.trial = trial{ended: true, status: status}
		}
		s.leaving = slices.DeleteFunc(s.leaving, func(l *leaver) bool { return l.PID == pid })
		// Any other was inherited, as by a container's first process.
		if i := slices.IndexFunc(s.places, func(p *place) bool { return p.pid == pid }); i >= 0 {
			s.lost(s.places[i], status)
		}
	}
}

// lost deals with the end of a place's process.
func (s *supervisor) lost(p *place, status unix.WaitStatus) {
	pid, ran := p.pid, p.ran()
	switch {
	case s.stopping:
		p.ended(ran)
		return
	case s.probation.covers(p):
		s.probation.ended(p, ran, howEnded(status))
	case s.goal != nil: // the node is going back, and a tenant is the less likely culprit
		p.binary = s.goal
	default:
		p.RecordExit(s.board, status)
		// With no control and no tenants, the node could never serve anything.
		if p.Role == node.Control && !ran && status.Exited() && !s.board.Filled.Load() {
			s.ending, s.failure = true, ErrReported
		}
	}
	if p.ended(ran); status.Signaled() && status.Signal() == unix.SIGKILL {
		p.killed()
	}
	if s.failure == nil {
		s.logger.Warn("a process ended, and is being replaced", s.describe(p, pid, status)...)
	}
}

// describe says how a process ended and, for a worker, whose work it had in hand.
func (s *supervisor) describe(p *place, pid int, status unix.WaitStatus) []any {
	const mostShown = 10
	attrs := []any{"role", p.Role, "index", p.Index, "pid", pid}
	if status.Signaled() {
		attrs = append(attrs, "signal", unix.SignalName(status.Signal()))
	} else {
		attrs = append(attrs, "status", status.ExitStatus())
	}
	if p.Role != node.Worker {
		return attrs
	}
	work := s.board.Workers[p.Index].Crumbs.InFlight()
	slices.SortFunc(work, func(a, b board.Work) int { return int(b.Start - a.Start) })
	var latest []string
	for _, w := range work {
		if crumb := w.Tenant + ":" + w.Phase.String(); len(latest) < mostShown && !slices.Contains(latest, crumb) {
			latest = append(latest, crumb)
		}
	}
	return append(attrs, "in_flight", len(work), "latest", latest)
}
