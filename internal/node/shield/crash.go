package shield

import (
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file divides crashes between the shield and the guard. The guard finds the tenant
// whose requests crash workers, and gives it a cell. The shield is left the crashes that
// no traffic explains, and the undoing of a change that the guard's culprit has had.

const (
	// servedWithin is how long before an exit a request can have ended, and be behind
	// it. A hung worker's exit comes a second or so after its last work.
	servedWithin = 2 * time.Second
	// guardWait is how long after a crash its worker's tenants get to repeat it in a cell.
	guardWait = 2 * time.Second
)

// crash is an exit, with what its worker had loaded.
type crash struct {
	board.Exit
	inCell bool
	ages   map[releaseOf]time.Duration
	// served has the releases with work in flight or lately done, and requested those
	// with a request or a handshake in flight.
	served, requested map[releaseOf]bool
	// running had its work on the processor, which was a request unless loading is set.
	running releaseOf
	loading bool
	// explained says that the guard has it in hand, and echoed that one of its releases
	// has since crashed a cell of its own, as long after its load.
	explained, echoed bool
	// moot says that it was no incident when it was last judged.
	moot bool
}

func (s *Shield) examine(exit board.Exit) *crash {
	c := &crash{
		Exit: exit, inCell: exit.Worker >= len(s.child.Board.Workers),
		ages: map[releaseOf]time.Duration{}, served: map[releaseOf]bool{}, requested: map[releaseOf]bool{},
	}
	latest := map[string]board.Reading{}
	for _, id := range s.vitals.Pulses() {
		r, ok := s.vitals.Read(id)
		if !ok || r.PID != exit.PID || r.Ended != 0 || r.Loaded > exit.At {
			continue
		}
		release := releaseOf{r.Tenant.String(), r.Release}
		if c.ages[release] = exit.At.Sub(r.Loaded); r.Loaded > latest[release.tenant].Loaded {
			latest[release.tenant] = r
		}
		if r.Last != 0 && exit.At.Sub(r.Last) < servedWithin {
			c.served[release] = true
		}
	}
	for _, task := range exit.Tasks {
		r, ok := latest[task.Tenant]
		if !ok {
			continue
		}
		release := releaseOf{task.Tenant, r.Release}
		if c.served[release] = true; task.Phase != board.Loading {
			c.requested[release] = true
		}
		// In other phases, work is waiting for a client or an origin.
		if c.running.tenant == "" && (task.Phase == board.Loading || task.Phase == board.Routing) {
			c.running, c.loading = release, task.Phase == board.Loading
		}
	}
	return c
}

// explain marks the crashes that the guard has settled, and those whose tenants have
// gone on to crash a cell, which the guard settles only when it has the one among them.
func (c *crashes) explain(exits *board.Exits) {
	for i, one := range c.open {
		one.explained = one.explained || one.Settled || exits.Settled(one.Number)
		for _, later := range c.open[i+1:] {
			if later.inCell && later.At.Sub(one.At) < holdFor {
				one.follow(later)
			}
		}
	}
}

func (c *crash) follow(later *crash) {
	for release, age := range later.ages {
		c.explained = c.explained || c.served[release]
		c.echoed = c.echoed || c.served[release] && len(later.ages) == 1 && (age-c.ages[release]).Abs() <= tolerance
	}
}

func (c *crash) forgotten(now board.Time) bool {
	return now.Sub(c.At) > crashMemory || c.moot && now.Sub(c.At) > holdFor
}

// servedWith returns the releases that were being served, whose tenants now have one of these standings.
func (c *crash) servedWith(rulings wire.Rulings, standings ...wire.Standing) (releases []releaseOf) {
	for release := range c.served {
		if slices.Contains(standings, rulings[release.tenant].State) {
			releases = append(releases, release)
		}
	}
	return releases
}

// incident returns the crash as evidence against releases, or nil where it is none.
func (c *crash) incident(rulings wire.Rulings, suspectOf func(releaseOf) *suspect, now board.Time) *incident {
	answerable := c.servedWith(rulings, wire.Quarantined)
	if c.inCell {
		answerable = slices.Collect(maps.Keys(c.ages))
	}
	// Timing says nothing of a hang, whose exit comes when the supervisor gives up.
	switch handled := c.inCell || c.explained || c.Hung; {
	case handled && len(answerable) == 1:
		return c.incidentOf(answerable[0], suspectOf(answerable[0]), rulings[answerable[0].tenant])
	case c.inCell, handled && (len(answerable) > 0 || c.running.tenant == "" || c.loading):
		return nil
	}
	i := &incident{at: c.At, ages: map[*suspect]time.Duration{}}
	if c.running.tenant != "" {
		i.running, i.request = suspectOf(c.running), !c.loading
	}
	if i.request && (i.running.good || !i.running.revertible) {
		return nil
	}
	for release, age := range c.ages {
		i.ages[suspectOf(release)] = age
	}
	i.awaited = now.Sub(c.At) < guardWait && len(c.served) > 0
	return i
}

// incidentOf is incident for a crash that only one release can answer for.
func (c *crash) incidentOf(release releaseOf, s *suspect, ruling wire.Ruling) *incident {
	i := &incident{at: c.At, ages: map[*suspect]time.Duration{s: c.ages[release]}}
	switch {
	case s.good:
		return nil
	case c.running == release && c.loading, s.revertible && (ruling.Confined() || c.running == release):
		i.running = s
	case c.Hung, !c.inCell && !c.echoed:
		return nil
	// Requests that crash a cell do so as soon after each start, which is no sign of a timer.
	case !s.revertible && (c.requested[release] || c.served[release] && c.ages[release] < servedWithin):
		return nil
	}
	return i
}

// blameInTime is blame that holds a release, and does not convict it, while its guilt
// rests on incidents that are awaited.
func blameInTime(incidents []*incident, now board.Time) verdicts {
	found := blame(incidents, now)
	final := slices.DeleteFunc(slices.Clone(incidents), func(i *incident) bool { return i.awaited })
	if len(found.guilty) == 0 || len(final) == len(incidents) {
		return found
	}
	sure := blame(final, now).guilty
	for s := range found.guilty {
		if sure[s] == "" {
			delete(found.guilty, s)
			found.held[s] = true
		}
	}
	return found
}
