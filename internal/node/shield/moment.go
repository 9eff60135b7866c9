package shield

import (
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// awaitFor is how long a release is held for a first request that is still unanswered.
	awaitFor = 10 * time.Second
	// A worker that runs has beaten within beatWithin.
	beatWithin = 400 * time.Millisecond
	// Drag is measured on up to dragTenants tenants that had requests within dragTime.
	dragTenants = 64
	dragTime    = 2 * time.Second
)

// moment holds what trials share in one look, each part found when first needed.
type moment struct {
	now board.Time
	// drags has the slowing of some tenants, and waiting when each tenant's
	// requests now at an origin began.
	drags   map[*watch]time.Duration
	waiting map[string][]board.Time
}

// awaited reports whether a release has a request that is slow already, though none has ended.
func (s *Shield) awaited(w *watch, t *trial, m *moment) bool {
	limit := slowLimit(medianLatency(t.baseline))
	if m.now.Sub(w.since) < limit || m.now.Sub(w.since) > awaitFor+time.Duration(s.bake.Load()) || failing(t.baseline, isFailure) {
		return false
	}
	if m.waiting == nil {
		m.waiting = map[string][]board.Time{}
		for _, seat := range s.child.Board.Seats {
			// In a seat that has stopped or is in trouble, the wait is not the origin's doing.
			if seat.State() == board.Down || m.now.Sub(board.Time(seat.Beat.Load())) > beatWithin || board.Time(seat.Advice.TroubledUntil.Load()) > m.now {
				continue
			}
			for _, work := range seat.Crumbs.InFlight() {
				if work.Phase == board.Forwarding {
					m.waiting[work.Tenant] = append(m.waiting[work.Tenant], work.Start)
				}
			}
		}
	}
	return slices.ContainsFunc(m.waiting[w.name], func(start board.Time) bool {
		return start >= w.since && m.now.Sub(start) > limit && m.now.Sub(start) < awaitFor
	})
}

// drag returns how much slower than their best the node's other tenants are at present.
func (s *Shield) drag(except *watch, m *moment) time.Duration {
	if m.drags == nil {
		m.drags = map[*watch]time.Duration{}
		for _, w := range s.watched {
			for r := range s.readings(w) {
				if m.now.Sub(r.Last) < dragTime && r.Requests > 0 {
					samples, _ := s.vitals.AppendSamples(nil, r.ID, r.Requests-min(r.Requests, fewAfter))
					m.drags[w] = max(medianLatency(samples)-r.Fastest, 0)
				}
			}
			if len(m.drags) == dragTenants {
				break
			}
		}
	}
	others := maps.Clone(m.drags)
	delete(others, except)
	return median(slices.Collect(maps.Values(others)))
}
