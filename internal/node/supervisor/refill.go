package supervisor

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
)

// wants reports whether a place is to have a process.
func (s *supervisor) wants(p *place) bool {
	switch p.Role {
	case node.Cell:
		return p.plan.Purpose != guard.Unused
	case node.Link:
		return s.estate.Annex != nil && s.estate.Annex.Peer >= 0
	case node.Hub:
		return s.tunnels.any && p.binary.hasHub()
	default:
		return true
	}
}

// startDue fills the empty places whose time has come, and returns the time until
// the next one's does.
func (s *supervisor) startDue(warm bool) time.Duration {
	s.reviewHub()
	next := time.Hour
	// Those that serve go first, so that the spare is used before it is replaced.
	for _, serving := range []bool{true, false} {
		for _, p := range s.places {
			if p.pid != 0 || p.serves() != serving || !serving && !warm || !s.wants(p) || s.awaitsLeaver(p) {
				continue
			}
			if !time.Now().Before(p.due) {
				if err := s.start(p); err != nil {
					s.logger.Error("cannot start a process", "role", p.Role, "index", p.Index, "error", err)
					if p.ended(false); s.probation.covers(p) {
						s.probation.ended(p, false, "could not be started: "+err.Error())
					}
				}
			}
			if p.pid == 0 {
				s.showDue(p)
				next = min(next, time.Until(p.due))
			}
			if p.Role == s.config.AdminRole() && time.Until(p.due) > standInAfter {
				ready := func() bool { return s.board.Ready() && s.board.Serves(board.Now()) }
				if err := s.estate.standIn(p.Role, ready); err != nil {
					s.logger.Error("cannot answer the admin address while control is down", "error", err)
				}
			}
		}
	}
	return next
}
