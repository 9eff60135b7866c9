package shield

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A crash that nobody is blamed for is remembered for crashMemory, and up to maxCrashes are.
	crashMemory = 30 * time.Minute
	maxCrashes  = 32
	// Of the suspects, the maxHeld that were committed last are held.
	maxHeld = 1024
)

// releaseOf names a release as the board does.
type releaseOf struct {
	tenant  string
	release board.ReleaseKey
}

// crashes gathers the evidence for blame, and carries out its verdicts.
type crashes struct {
	seen uint64
	open []*crash
	// ended has the time of each worker's exit, by process, for as long as the board does.
	ended map[int]board.Time
	// cases has what the store said of each release of the open crashes.
	cases map[releaseOf]*accused
	// held are the releases that may yet be convicted.
	held []*accused
	// reloads has the stays that are to be loaded afresh, and staggered the processes
	// in which a tenant has had its turn.
	reloads   map[board.PulseID]reload
	staggered map[stagger]bool
	// templates has, by version, when a release that its change made was last convicted.
	templates map[string]board.Time
}

// accused is a suspect, with its name if the store still has it.
type accused struct {
	suspect
	name     wire.TenantRelease
	replaced bool
}

// noteCrashes takes in the exits that are new.
func (s *Shield) noteCrashes(exits []board.Exit) {
	c := &s.crashes
	for _, exit := range exits {
		if c.seen = exit.Number; exit.Worker >= 0 && (exit.Crashed || exit.Hung) {
			c.open = append(c.open, s.examine(exit))
		}
	}
	if len(exits) > 0 {
		c.open, c.ended = c.open[max(len(c.open)-maxCrashes, 0):], map[int]board.Time{}
		for _, exit := range s.vitals.Exits.After(0) {
			c.ended[exit.PID] = exit.At
		}
	}
}

// judgeCrashes runs blame until it convicts no more.
func (s *Shield) judgeCrashes(now board.Time) {
	c := &s.crashes
	for {
		c.explain(&s.vitals.Exits)
		c.open = slices.DeleteFunc(c.open, func(one *crash) bool { return s.settled(one) || one.forgotten(now) })
		if c.held = nil; len(c.open) == 0 || now.Sub(c.open[len(c.open)-1].At) > holdFor {
			c.cases, c.reloads, c.staggered = nil, nil, nil
			return
		}
		rulings, _ := s.rulings.Latest()
		incidents, confined := s.incidents(*rulings, now)
		if len(incidents) == 0 || now.Sub(incidents[len(incidents)-1].at) > holdFor {
			c.hold(confined)
			return
		}
		found := blameInTime(incidents, now)
		if len(found.guilty) == 0 {
			maps.Copy(found.held, confined)
			c.hold(found.held)
			s.separate(found.tied, now)
			return
		}
		s.convict(found.guilty, now)
	}
}

func (c *crashes) hold(suspects map[*suspect]bool) {
	latest := slices.SortedFunc(maps.Keys(suspects), func(a, b *suspect) int { return cmp.Compare(b.committed, a.committed) })
	for _, one := range latest[:min(len(latest), maxHeld)] {
		if a := c.cases[releaseOf{one.tenant, one.release}]; !a.replaced {
			c.held = append(c.held, a)
		}
	}
}

// settled reports whether a release that has been convicted was there to explain a crash.
func (s *Shield) settled(c *crash) bool {
	for release := range c.ages {
		if s.ledger.convicted(release) {
			s.vitals.Exits.Settle(c.Number)
			return true
		}
	}
	return false
}

// incidents returns the open crashes that could be a release's doing, and the changes
// whose tenants the guard has confined after one.
func (s *Shield) incidents(rulings wire.Rulings, now board.Time) (incidents []*incident, confined map[*suspect]bool) {
	c := &s.crashes
	known := c.cases
	c.cases, confined = map[releaseOf]*accused{}, map[*suspect]bool{}
	for _, one := range c.open {
		suspectOf := func(release releaseOf) *suspect {
			a, age := c.cases[release], one.ages[release]
			if a == nil {
				if a = known[release]; a == nil {
					a = s.accuse(release, one.At-board.Time(age))
				}
				a.longest = max(a.longest, s.longestStay(release, now))
				c.cases[release] = a
			}
			a.longest = max(a.longest, age)
			return &a.suspect
		}
		i := one.incident(rulings, suspectOf, now)
		if one.moot = i == nil; i != nil {
			incidents = append(incidents, i)
		}
		for _, release := range one.servedWith(rulings, wire.Suspected, wire.Quarantined) {
			if change := suspectOf(release); change.revertible && !change.good && now.Sub(one.At) < holdFor {
				confined[change] = true
			}
		}
	}
	return incidents, confined
}

// accuse looks a release up. One that has been replaced can still be found guilty,
// which clears the others.
func (s *Shield) accuse(release releaseOf, loaded board.Time) *accused {
	a := &accused{suspect: suspect{tenant: release.tenant, release: release.release}}
	standing, ok := s.standing(release)
	if !ok {
		a.replaced, a.revertible, a.committed = true, true, loaded
		return a
	}
	a.name, a.good, a.committed = nameOf(standing.Image), standing.Good, board.At(standing.Committed)
	if earlier := openImage(s.store.Previous(release.tenant)); earlier != nil {
		a.revertible, a.inherited = true, inherited(earlier, standing.Image)
	}
	return a
}

func (s *Shield) longestStay(release releaseOf, now board.Time) (longest time.Duration) {
	for r := range s.readings(s.watched[release.tenant]) {
		if r.Release != release.release {
			continue
		}
		end := r.Ended
		if end == 0 {
			end = max(s.crashes.ended[r.PID], r.Last)
		}
		if r.Ended == 0 && s.alive(r) {
			end = now
		}
		longest = max(longest, end.Sub(r.Loaded))
	}
	return longest
}

func (s *Shield) alive(r board.Reading) bool {
	seat := s.child.Board.Seats[r.Worker]
	return s.crashes.ended[r.PID] < r.Loaded && int(seat.PID.Load()) == r.PID && seat.State() != board.Down
}

// convict takes out the guilty. The second that a template's change made takes the
// rest of that change along, since each would otherwise cost crashes of its own.
func (s *Shield) convict(guilty map[*suspect]string, now board.Time) {
	c := &s.crashes
	var failures []wire.Failure
	cohorts := map[string]board.Time{}
	maps.DeleteFunc(c.templates, func(_ string, at board.Time) bool { return now.Sub(at) > crashMemory })
	for one, reason := range guilty {
		release := releaseOf{one.tenant, one.release}
		if s.ledger.convict(release); c.cases[release].replaced {
			continue
		}
		failures = append(failures, wire.Failure{TenantRelease: c.cases[release].name, Kind: wire.FailedCrashing, Reason: reason})
		if one.inherited != "" {
			if c.templates[one.inherited] != 0 {
				cohorts[one.inherited] = one.committed
			}
			c.templates[one.inherited] = now
		}
	}
	s.takeOut(failures, toPrevious)
	for template, committed := range cohorts {
		s.takeOut(s.cohort(template, time.Now().Add(committed.Sub(board.Now()))), toPrevious)
	}
}
