package supervisor

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/muster"
	"github.com/bulkhead/bulkhead/internal/wire"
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
		s.wards.forget(pid)
		s.board.Sandboxes.Vacate(pid)
		if i := slices.IndexFunc(s.leaving, func(l *leaver) bool { return l.PID == pid }); i >= 0 {
			s.left(s.leaving[i])
		}
		// Any other was inherited, as by a container's first process.
		if i := slices.IndexFunc(s.places, func(p *place) bool { return p.pid == pid }); i >= 0 {
			s.lost(s.places[i], status)
		}
	}
}

// lost deals with the end of a place's process.
func (s *supervisor) lost(p *place, status unix.WaitStatus) {
	pid, ran, cause := p.pid, p.ran(), node.CauseOf(s.board, status)
	ending := s.endingOf(p, cause, howEnded(status))
	// Only a signal from outside says anything of a process that has yet to serve.
	evidence := ran || cause == wire.Killed && status.Signaled()
	switch {
	case s.stopping:
		p.ended(ran)
		return
	case s.probation.covers(p):
		s.probation.ended(p, ran, howEnded(status))
		evidence = evidence && s.probation.verdict == nil
	case s.goal != nil && p.Role != node.Cell: // the node is going back, and a tenant is the less likely culprit
		p.binary, evidence = s.goal, false
	default:
		ending.Exit = p.RecordExit(s.board, cause != wire.Killed, false)
		// With no control and no tenants, the node could never serve anything.
		if p.Role == node.Control && !ran && status.Exited() && !s.board.Filled.Load() {
			s.ending, s.failure = true, ErrReported
		}
	}
	muster.Ended(p.shown, cause)
	s.showDue(p)
	if p.ended(ran); status.Signaled() && status.Signal() == unix.SIGKILL {
		p.killed()
	}
	if s.failure == nil {
		s.logger.Warn("a process ended, and is being replaced", s.describe(p, pid, status)...)
	}
	if evidence && p.serves() {
		s.report(ending)
	}
}

// describe says how a process ended and, for a worker, whose work it had in hand.
func (s *supervisor) describe(p *place, pid int, status unix.WaitStatus) []any {
	attrs := []any{"role", p.Role, "index", p.Index, "pid", pid}
	if status.Signaled() {
		attrs = append(attrs, "signal", unix.SignalName(status.Signal()))
	} else {
		attrs = append(attrs, "status", status.ExitStatus())
	}
	return append(attrs, s.inHand(p)...)
}

func (s *supervisor) inHand(p *place) []any {
	const mostShown = 10
	if !seated(p.Role) {
		return nil
	}
	work := s.board.Seats[p.Index].Crumbs.InFlight()
	slices.SortFunc(work, func(a, b board.Work) int { return int(b.Start - a.Start) })
	var latest []string
	for _, w := range work {
		if crumb := w.Tenant + ":" + w.Phase.String(); len(latest) < mostShown && !slices.Contains(latest, crumb) {
			latest = append(latest, crumb)
		}
	}
	return []any{"in_flight", len(work), "latest", latest}
}
