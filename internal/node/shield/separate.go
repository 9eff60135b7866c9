package shield

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// Tied suspects are loaded afresh at up to staggerSteps times, staggerStep apart.
	staggerStep  = tolerance + 300*time.Millisecond
	staggerSteps = 5
)

type reload struct {
	tenant string
	due    board.Time
}

type stagger struct {
	tenant string
	pid    int
}

// separate has tied suspects loaded afresh, each at another time, in the workers that
// have replaced those that crashed. No request notices, and the next crash fits one alone.
func (s *Shield) separate(tied map[*suspect]bool, now board.Time) {
	c := &s.crashes
	if c.reloads == nil {
		c.reloads, c.staggered = map[board.PulseID]reload{}, map[stagger]bool{}
	}
	order := slices.Collect(maps.Keys(tied))
	rand.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
	turns := map[int]int{} // by process
	for _, one := range order {
		for r := range s.readings(s.watched[one.tenant]) {
			key := stagger{one.tenant, r.PID}
			if r.Release != one.release || r.Ended != 0 || r.Loaded < c.open[0].At || !s.alive(r) || c.staggered[key] {
				continue
			}
			if c.staggered[key] = true; turns[r.PID]%staggerSteps > 0 {
				c.reloads[r.ID] = reload{one.tenant, now + board.Time(turns[r.PID]%staggerSteps)*board.Time(staggerStep)}
			}
			turns[r.PID]++
		}
	}
	for id, r := range c.reloads {
		if r.due <= now {
			s.vitals.AskReload(id)
			s.child.Board.TenantChanged(r.tenant)
			delete(c.reloads, id)
		}
	}
}
