package traffic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// leaderMinutes counts the minutes of the ranking, with the one under way.
	leaderMinutes = 5
	// MaxLeaders is the longest ranking. Each control publishes twice as many, so that one who
	// is near the end on each still has its whole count.
	MaxLeaders = 100
)

// leaders has this control's count of each owner's last minutes.
type leaders struct {
	mu      sync.Mutex
	runners map[tally.Owner]*runner
	changed bool
}

type runner struct {
	tally.Owner
	// Minute is that of the first counts, which are the newest.
	Minute   int64                 `json:"minute"`
	Requests [leaderMinutes]uint64 `json:"requests"`
	Failed   [leaderMinutes]uint64 `json:"failed"`
}

// advance lets the counts age until a minute.
func (r *runner) advance(minute int64) {
	if by := min(minute-r.Minute, leaderMinutes); by > 0 {
		for _, counts := range [][]uint64{r.Requests[:], r.Failed[:]} {
			copy(counts[by:], counts)
			clear(counts[:by])
		}
		r.Minute = minute
	}
}

func (l *leaders) add(owner tally.Owner, step *tally.Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, minute := l.runners[owner], step.At/60
	if r == nil {
		if r = (&runner{Owner: owner}); l.runners == nil {
			l.runners = map[tally.Owner]*runner{}
		}
		l.runners[owner] = r
	}
	if r.advance(minute); r.Minute-minute < leaderMinutes {
		r.Requests[r.Minute-minute] += step.Requests()
		r.Failed[r.Minute-minute] += step.Failed()
		l.changed = true
	}
}

func (l *leaders) forget(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.runners, func(_ tally.Owner, r *runner) bool { return now.Unix()/60-r.Minute >= leaderMinutes })
}

// Standing is an owner's count over the minutes of the ranking.
type Standing struct {
	wire.TenantTraffic
	Life uint64
}

func (s *Standing) add(r *runner, now time.Time) {
	s.Tenant, s.Life = r.Tenant, r.Life
	for i := range leaderMinutes - max(now.Unix()/60-r.Minute, 0) {
		s.Requests, s.Failed = s.Requests+r.Requests[i], s.Failed+r.Failed[i]
	}
}

// ranking keeps the standings with the highest scores above zero, in order.
type ranking struct {
	score func(Standing) uint64
	top   []Standing
}

func newRankings() (busiest, failing *ranking) {
	return &ranking{score: func(s Standing) uint64 { return s.Requests }}, &ranking{score: func(s Standing) uint64 { return s.Failed }}
}

func (r *ranking) compare(a, b Standing) int {
	if order := cmp.Compare(r.score(b), r.score(a)); order != 0 {
		return order
	}
	return cmp.Compare(a.Tenant, b.Tenant)
}

func (r *ranking) offer(s Standing) {
	const length = 2 * MaxLeaders
	if r.score(s) == 0 || len(r.top) == length && r.compare(s, r.top[length-1]) >= 0 {
		return
	}
	place, _ := slices.BinarySearchFunc(r.top, s, r.compare)
	r.top = slices.Insert(r.top[:min(len(r.top), length-1)], place, s)
}

// front returns those who lead in either way, or nil if nothing has been counted since the last call.
func (l *leaders) front(now time.Time) (front []runner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.changed {
		return nil
	}
	l.changed = false
	busiest, failing := newRankings()
	for _, r := range l.runners {
		var s Standing
		s.add(r, now)
		busiest.offer(s)
		failing.offer(s)
	}
	seen := map[tally.Owner]bool{}
	for _, s := range slices.Concat(busiest.top, failing.top) {
		if owner := (tally.Owner{Tenant: s.Tenant, Life: s.Life}); !seen[owner] {
			seen[owner], front = true, append(front, *l.runners[owner])
		}
	}
	return front
}

func (h *History) publishLeaders(ctx context.Context) error {
	now := h.now()
	if front := h.leaders.front(now); front != nil {
		return h.publish(ctx, "leaders/", front, now.Add(leaderMinutes*time.Minute))
	}
	return nil
}

// Leaders returns the owners with the most requests since a time, and those with the most failures.
// The lists may be longer than MaxLeaders, and hold tenants that have been deleted.
func (h *History) Leaders(ctx context.Context) (since time.Time, mostRequests, mostFailures []Standing, err error) {
	_ = h.publishLeaders(ctx) // as in read
	fronts, err := published[[]runner](ctx, h, "leaders/")
	now, sums := h.now(), map[tally.Owner]Standing{}
	for _, r := range slices.Concat(fronts...) {
		s := sums[r.Owner]
		s.add(&r, now)
		sums[r.Owner] = s
	}
	busiest, failing := newRankings()
	for _, s := range sums {
		busiest.offer(s)
		failing.offer(s)
	}
	return now.Truncate(time.Minute).Add(-(leaderMinutes - 1) * time.Minute).UTC(), busiest.top, failing.top, err
}
