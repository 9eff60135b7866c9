package shield

import (
	"maps"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A release whose course is unknown is rechecked for unknownBakes bakes from its first load.
	unknownBakes = 6
	// trialWithin is how long a course is kept for a trial that has yet to be opened.
	trialWithin = 5 * time.Second
)

// course is a release's way through the fleet.
type course struct {
	release board.ReleaseKey
	// landed is zero while it rolls.
	began, landed board.Time
}

// courses has, by tenant, those that this agent has followed from their start. It is
// safe for concurrent use, and its lock is held while no other is taken.
type courses struct {
	mu sync.Mutex
	of map[string]course
}

// Served is told of each entry of the log that a release is served by. The one that
// commits what was prepared begins the release's course, and the next says that it has landed.
// It is not told of one that only brings a rolling release new certificates.
func (s *Shield) Served(release wire.TenantRelease, prepared bool) {
	s.courses.note(keyOf(release), prepared, board.Now())
}

func (c *courses) note(release releaseOf, prepared bool, now board.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch known, ok := c.of[release.tenant]; {
	case prepared:
		c.of[release.tenant] = course{release: release.release, began: now}
	case ok && known.release != release.release:
		delete(c.of, release.tenant)
	case ok && known.landed == 0:
		known.landed = now
		c.of[release.tenant] = known
	}
}

// recheckedUntil returns when the gates of a release that has served well close: a
// bake after it has landed, and never while it rolls.
func (c *courses) recheckedUntil(w *watch, bake time.Duration) board.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch known, ok := c.of[w.name]; {
	case !ok || known.release != w.release:
		return w.since + unknownBakes*board.Time(bake)
	case known.landed == 0:
		return never
	default:
		return known.landed + board.Time(bake)
	}
}

// mayBeRolling reports whether a release may have a gate yet to pass. No other is
// worth holding.
func (s *Shield) mayBeRolling(a *accused) bool {
	s.courses.mu.Lock()
	defer s.courses.mu.Unlock()
	if known, ok := s.courses.of[a.tenant]; ok && known.release == a.release {
		return known.landed == 0
	}
	return a.committed < s.started && board.Now().Sub(a.committed) < unknownBakes*time.Duration(s.bake.Load())
}

// prune forgets the courses of the tenants that are not on trial, once they have landed.
func (c *courses) prune(now board.Time, onTrial func(tenant string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.of, func(tenant string, known course) bool {
		age := now.Sub(known.began)
		return age > trialWithin && (known.landed != 0 || age > crashMemory) && !onTrial(tenant)
	})
}
