package supervisor

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// cells returns the cells' places, in order.
func (s *supervisor) cells() []*place { return s.places[len(s.places)-board.MaxCells:] }

// prepareCells follows the plans for the cells that are wanted. It comes before the
// rulings that send tenants there, so that none meets the process of an earlier tenure.
func (s *supervisor) prepareCells(plans []guard.Cell) {
	for i, p := range s.cells() {
		if i >= len(plans) || plans[i].Purpose == guard.Unused {
			continue
		}
		plan := plans[i]
		// No priority can be raised again.
		fresh := p.plan.Purpose == guard.Unused || plan.Tenure != p.plan.Tenure || p.pid != 0 && plan.Purpose < p.held.Purpose
		p.plan = plan
		advice := &s.board.Seats[p.Index].Advice
		advice.Threads.Store(uint32(plan.Threads))
		if fresh {
			s.showDue(p)
			s.dismiss(p)
			p.shown.Restarts.Store(0)
			p.shown.Ended.Store(0)
			advice.TroubledUntil.Store(0)
		}
		if p.pid == 0 {
			p.due = time.Now().Add(max(plan.NotBefore.Sub(board.Now()), 0))
			s.showDue(p)
		} else if plan.Purpose != p.held.Purpose {
			s.seat(p)
		}
	}
}

// retireCells drains the cells that are no longer wanted. It comes after the rulings
// that take their tenants away.
func (s *supervisor) retireCells(plans []guard.Cell) {
	for i, p := range s.cells() {
		if p.plan.Purpose != guard.Unused && (i >= len(plans) || plans[i].Purpose == guard.Unused) {
			p.plan = guard.Cell{}
			s.dismiss(p)
			s.board.Seats[p.Index].Advice.DueAt.Store(0)
			s.discardOffers(p)
		}
	}
}

// showDue tells ingress when a cell that is wanted will next have a process.
func (s *supervisor) showDue(p *place) {
	if p.Role != node.Cell || !s.wants(p) {
		return
	}
	if wait := p.plan.NotBefore.Sub(board.Now()); wait > max(time.Until(p.due), 0) {
		p.due = time.Now().Add(wait)
	}
	s.board.Seats[p.Index].Advice.DueAt.Store(int64(board.Now() + board.Time(max(time.Until(p.due), 0))))
}

// seat puts a cell's process under the plan.
func (s *supervisor) seat(p *place) {
	if p.Role != node.Cell {
		return
	}
	p.held = p.plan
	s.board.Seats[p.Index].Advice.DueAt.Store(0)
	if err := lower(p.pid, p.held.Purpose); err != nil {
		s.logger.Warn("cannot lower a cell's priority", "index", p.Index, "error", err)
	}
}

// discardOffers drops the sockets that are queued for a cell which is not about to
// start, since each copy holds a connection open. Ingress still has those that it offered.
func (s *supervisor) discardOffers(p *place) {
	if p.Role != node.Cell || p.pid != 0 || s.wants(p) && time.Until(p.due) < servingBackOff || s.estate.Annex == nil {
		return
	}
	for channel := s.estate.outbound()[p.Index].Receive; ; {
		_, fd, err := handoff.Receive(channel, make([]byte, 1))
		if closeAll(&fd); err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
