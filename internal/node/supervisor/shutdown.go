package supervisor

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// shutDown takes the node out of service from the outside in: first its readiness,
// then its listeners, then its connections. A second signal ends the waiting.
func (s *supervisor) shutDown(announce bool) {
	s.board.Draining.Store(true)
	node.Service{Role: node.Supervisor}.On(s.board).SetState(board.Draining)
	s.signal([]node.Role{node.Worker, node.Cell, node.Link, node.Hub}, thaw)
	hurried := false
	if announce {
		s.logger.Info("draining", "delay", s.config.DrainDelay, "timeout", s.config.DrainTimeout)
		// The node still serves, so whatever ends meanwhile is still replaced.
		hurried = s.await(s.config.DrainDelay, func() bool { s.startDue(false); return false })
	}
	s.stopping = true
	e := s.estate
	e.standDown()
	closeAll(&e.HTTP, &e.HTTPS, &e.Health, &e.Admin, &e.Returns.Receive, &s.orphans.Returns)
	if e.Annex != nil {
		closeAll(&e.Annex.Peer)
	}
	defer s.keeper.flush()
	for _, stage := range []struct {
		roles    []node.Role
		patience time.Duration
	}{
		{[]node.Role{node.Ingress, node.Spare}, stopWithin},
		{[]node.Role{node.Worker, node.Cell, node.Link}, s.config.DrainTimeout + stopWithin},
		{[]node.Role{node.Hub}, stopWithin},
		{[]node.Role{node.Agent}, stopWithin}, // it passes its last counts and logs to control
		{[]node.Role{node.Control}, stopWithin},
	} {
		if !hurried {
			s.signal(stage.roles, node.Drain)
			hurried = s.await(stage.patience, func() bool { return s.gone(stage.roles) })
		}
		s.signal(stage.roles, kill)
		within(stopWithin, func() bool { s.reap(); return s.gone(stage.roles) })
	}
}

// await waits until done, or for limit, and reports whether a signal cut it short.
func (s *supervisor) await(limit time.Duration, done func() bool) (hurried bool) {
	within(limit, func() bool {
		s.reap()
		s.patrol()
		select {
		case <-s.stop:
			hurried = true
		default:
		}
		return hurried || done()
	})
	return hurried
}

func kill(pid int) { _ = unix.Kill(pid, unix.SIGKILL) } // it may have just ended

func thaw(pid int) { _ = unix.Kill(pid, unix.SIGCONT) } // as for kill

func (s *supervisor) signal(roles []node.Role, send func(pid int)) {
	for _, p := range s.places {
		if p.pid != 0 && slices.Contains(roles, p.Role) {
			send(p.pid) // it is ours until it is reaped
		}
	}
	for _, l := range s.leaving {
		if slices.Contains(roles, l.Role) {
			send(l.PID)
		}
	}
	for _, role := range roles {
		s.orphans.signal(role, send)
	}
}

func (s *supervisor) gone(roles []node.Role) bool {
	return !slices.ContainsFunc(s.places, func(p *place) bool { return p.pid != 0 && slices.Contains(roles, p.Role) }) &&
		!slices.ContainsFunc(s.leaving, func(l *leaver) bool { return slices.Contains(roles, l.Role) }) &&
		!slices.ContainsFunc(roles, func(role node.Role) bool { return len(s.orphans.alive(role)) > 0 })
}
