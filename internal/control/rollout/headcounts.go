package rollout

import (
	"maps"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// Once documents have changed, a count of over fewMembers stands for standsEach a tenant:
// a second for 100,000. That is about a hundred times what counting them takes.
const (
	fewMembers = 1000
	standsEach = 10 * time.Microsecond
)

// Headcounts remembers how many tenants each rolling template has, so that a look at its
// progress reads only those that its sweep has passed since the last look. The zero value
// is ready, and it is safe for concurrent use.
type Headcounts struct {
	mu         sync.Mutex
	byTemplate map[string]headcount
}

type headcount struct {
	// members were counted at a time, when the store had that LastWrite.
	members   int
	counted   time.Time
	lastWrite uint64
	// passed are those whose Head is at most after.
	passed int
	after  uint64
}

// of returns how many tenants a sweep is for, and how many it has passed.
func (h *Headcounts) of(p *Pass, s *store.Sweep) (members, passed int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lastWrite := p.tx.Counters().LastWrite
	c, known := h.byTemplate[s.Template]
	stands := c.members > fewMembers && p.now.Sub(c.counted).Abs() < time.Duration(c.members)*standsEach
	if !known || c.lastWrite != lastWrite && !stands {
		c = headcount{counted: p.now, lastWrite: lastWrite}
		if c.members, err = p.tx.CountMembers(s.Template, 0, store.Newest); err != nil {
			return 0, 0, err
		}
	}
	between, err := p.tx.CountMembers(s.Template, min(c.after, s.After), max(c.after, s.After))
	if err != nil {
		return 0, 0, err
	}
	// An older snapshot, or the sweep of a newer version, is behind the last look.
	if s.After < c.after {
		between = -between
	}
	c.passed, c.after = c.passed+between, s.After
	if h.byTemplate == nil {
		h.byTemplate = map[string]headcount{}
	} else if !known {
		maps.DeleteFunc(h.byTemplate, func(template string, _ headcount) bool { return p.sweeps[template] == nil })
	}
	h.byTemplate[s.Template] = c
	return c.members, min(max(c.passed, 0), c.members), nil
}
