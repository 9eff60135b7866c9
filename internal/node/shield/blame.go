package shield

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// This file is the policy of blame for workers' crashes: incidents in, verdicts out.
// It knows two kinds of fault. One strikes during a tenant's own work, and leaves a
// breadcrumb. The other strikes some time after a load, and leaves only that time:
// a release that has lasted longer in any worker did not cause the crash.

const (
	// tolerance is how much the times from load to crash may differ for one fault.
	tolerance = 500 * time.Millisecond
	// grace is how long after a crash the other workers get to outlive it, or to crash too.
	grace = tolerance + 200*time.Millisecond
	// One crash can convict only a release that was loaded within freshFor before it.
	freshFor = 20 * time.Second
	// loopSize crashes within loopTime are a loop, whatever their timing.
	loopSize = 3
	loopTime = 30 * time.Second
	// A crash holds its suspects for holdFor, and none is held past holdLimit.
	holdFor   = 15 * time.Second
	holdLimit = time.Minute
)

// suspect is a release that a worker had loaded when it crashed.
type suspect struct {
	tenant  string
	release board.ReleaseKey
	// good releases are never convicted, but can explain a crash.
	good bool
	// revertible says that there is an earlier release to return to.
	revertible bool
	// inherited is the version of a template whose change made the release, or "".
	inherited string
	committed board.Time
	// longest is the longest that any worker has had it loaded.
	longest time.Duration
}

// incident is one crash.
type incident struct {
	at board.Time
	// ages has how long the worker had had each release.
	ages map[*suspect]time.Duration
	// running is the release whose work was on the processor, or nil.
	running *suspect
	// request says that this work was a request, so the crash says nothing of others' timing.
	request bool
	// awaited says that the guard may be about to explain it.
	awaited bool
}

// timely reports whether the crash came as late after a release's load as it ever lasts.
func (i *incident) timely(s *suspect) bool {
	age, loaded := i.ages[s]
	return loaded && s.longest <= age+tolerance
}

// verdicts are what follows from incidents.
type verdicts struct {
	// guilty has the reason for each conviction. A release that is not revertible
	// is convicted only by two incidents or more.
	guilty map[*suspect]string
	// held may yet be convicted.
	held map[*suspect]bool
	// tied are those that a crash fits no better than others.
	tied map[*suspect]bool
}

// inquiry is one run of blame.
type inquiry struct {
	verdicts
	now board.Time
	// fits has the incidents that are timely for each release, in order.
	fits map[*suspect][]*incident
	// patterned says that the timing of several crashes fits several releases.
	patterned bool
}

// blame judges incidents, which are in order of time. The caller drops those in
// which a convicted release was loaded, and asks again.
func blame(incidents []*incident, now board.Time) verdicts {
	q := inquiry{verdicts: verdicts{map[*suspect]string{}, map[*suspect]bool{}, map[*suspect]bool{}}, now: now}
	q.fit(incidents)
	if incidents = q.byBreadcrumbs(incidents); len(q.guilty) > 0 {
		return q.verdicts
	}
	q.fit(incidents)
	for _, i := range incidents {
		if q.byTiming(i); len(q.guilty) > 0 {
			return q.verdicts
		}
	}
	q.byLoop(incidents)
	return q.verdicts
}

func (q *inquiry) fit(incidents []*incident) {
	q.fits = map[*suspect][]*incident{}
	for _, i := range incidents {
		for s := range i.ages {
			if i.timely(s) {
				q.fits[s] = append(q.fits[s], i)
			}
		}
	}
}

// byBreadcrumbs convicts a release whose work keeps being the one in hand, and returns
// the incidents that no such work explains. Busy tenants are caught running by chance,
// so it takes more of them where another release's timing fits too.
func (q *inquiry) byBreadcrumbs(incidents []*incident) []*incident {
	caught := map[*suspect][]*incident{}
	for _, i := range incidents {
		if i.running != nil {
			caught[i.running] = append(caught[i.running], i)
		}
	}
	explains := map[*suspect]bool{}
	for s, own := range caught {
		rival := false
		for other := range own[0].ages {
			rival = rival || other != s && !other.good && within(own, q.fits[other])
		}
		explains[s] = len(own) >= 2 && (!rival || s.good) || len(own) >= loopSize && 3*len(own) > 2*len(loadedIn(s, incidents))
		switch {
		case s.good:
		case explains[s]:
			q.guilty[s] = fmt.Sprintf("its work was in hand when workers crashed %d times", len(own))
		case s.revertible && !rival && q.now.Sub(own[0].at) >= grace:
			q.guilty[s] = "its work was in hand when a worker crashed"
		default:
			q.hold(s, own[len(own)-1], own[0])
		}
	}
	return slices.DeleteFunc(slices.Clone(incidents), func(i *incident) bool { return i.request || explains[i.running] })
}

func loadedIn(s *suspect, incidents []*incident) []*incident {
	return slices.DeleteFunc(slices.Clone(incidents), func(i *incident) bool { _, loaded := i.ages[s]; return !loaded })
}

func within(some, all []*incident) bool {
	return !slices.ContainsFunc(some, func(i *incident) bool { return !slices.Contains(all, i) })
}

// suspects returns the releases that an incident is timely for, less any whose every
// incident another explains, and more besides.
func (q *inquiry) suspects(i *incident) []*suspect {
	var timely []*suspect
	for s := range i.ages {
		if i.timely(s) {
			timely = append(timely, s)
		}
	}
	// A release that is kept has as many incidents as any that could push it out.
	slices.SortFunc(timely, func(a, b *suspect) int { return len(q.fits[b]) - len(q.fits[a]) })
	var kept []*suspect
	for _, s := range timely {
		wider := slices.IndexFunc(kept, func(k *suspect) bool { return len(q.fits[k]) == len(q.fits[s]) || within(q.fits[s], q.fits[k]) })
		if wider < 0 || len(q.fits[kept[wider]]) == len(q.fits[s]) {
			kept = append(kept, s)
		}
	}
	return kept
}

func (q *inquiry) byTiming(i *incident) {
	suspects := q.suspects(i)
	for _, s := range suspects {
		q.hold(s, i, q.fits[s][0])
		if len(suspects) > 1 && q.now.Sub(i.at) < holdFor {
			q.tied[s], q.patterned = true, q.patterned || len(q.fits[s]) > 1
		}
	}
	if q.now.Sub(i.at) < grace {
		return
	}
	if len(suspects) != 1 || len(q.fits[suspects[0]]) < 2 {
		suspects = q.latestChange(i, suspects)
	}
	for _, s := range suspects {
		if s.good || !q.unexplained(s) {
			continue
		}
		crashes := "a worker crashed"
		if len(q.fits[s]) > 1 {
			crashes = fmt.Sprintf("%d workers crashed, each", len(q.fits[s]))
		}
		q.guilty[s] = fmt.Sprintf("%s %v after loading it", crashes, i.ages[s].Round(100*time.Millisecond))
	}
}

// unexplained reports whether no one other release was running in all of a suspect's incidents.
func (q *inquiry) unexplained(s *suspect) bool {
	first := q.fits[s][0].running
	return first == nil || first == s || slices.ContainsFunc(q.fits[s], func(i *incident) bool { return i.running != first })
}

// latestChange returns the one change that stands out among suspects, if any does: it
// is fresh, newer than every other that is, and the only one of them that replaced
// anything. A template's change is one change, however many releases it made.
func (q *inquiry) latestChange(i *incident, suspects []*suspect) (change []*suspect) {
	var rivals []*suspect
	for _, s := range suspects {
		switch {
		case s.good || i.ages[s] > freshFor:
		case s.revertible:
			change = append(change, s)
		default:
			rivals = append(rivals, s)
		}
	}
	for _, s := range change {
		if len(change) > 1 && (s.inherited == "" || s.inherited != change[0].inherited) || slices.ContainsFunc(rivals, func(r *suspect) bool { return r.committed >= s.committed }) {
			return nil
		}
		// A later change that fits another crash may have missed this one by a delay.
		for rival := range i.ages {
			if !i.timely(rival) && len(q.fits[rival]) > 0 && !rival.good && rival.committed > s.committed && (s.inherited == "" || rival.inherited != s.inherited) {
				return nil
			}
		}
	}
	return change
}

// byLoop is for crashes with no pattern in time. It convicts the latest change that
// was loaded in all of the last loopSize or more, if that came before they began.
func (q *inquiry) byLoop(incidents []*incident) {
	if len(incidents) < loopSize || q.patterned {
		return
	}
	last := incidents[len(incidents)-1]
	if q.now.Sub(last.at) < grace {
		return
	}
	loop := slices.DeleteFunc(slices.Clone(incidents), func(i *incident) bool { return last.at.Sub(i.at) > loopTime })
	var latest *suspect
	most := 0
	for s := range last.ages {
		own := loadedIn(s, loop)
		if most = max(most, len(own)); len(q.fits[s]) >= loopSize {
			return // there is a pattern, even if nothing can be done about it
		}
		recent := s.committed < loop[0].at && loop[0].at.Sub(s.committed) < baselineAge
		if !s.good && s.revertible && recent && (latest == nil || s.committed > latest.committed) {
			latest = s
		}
	}
	if latest != nil && most >= loopSize && len(loadedIn(latest, loop)) == most {
		q.guilty[latest] = fmt.Sprintf("it was the latest change in workers that crashed %d times", most)
	}
}

// hold holds a suspect of an incident, given the first that it was suspected of.
func (q *inquiry) hold(s *suspect, i, first *incident) {
	if !s.good && q.now.Sub(i.at) < holdFor && q.now.Sub(first.at) < holdLimit {
		q.held[s] = true
	}
}
