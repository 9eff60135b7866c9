package guard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A trial lasts shortestTrial, or trialGaps times as long as the trouble takes to
	// come again, up to sightingsLast.
	shortestTrial = 10 * time.Second
	trialGaps     = 4
	// One sighting sends up to soloTrials suspects to cells of their own, and splits
	// the rest into up to groupTrials.
	soloTrials, groupTrials = 3, 3
)

// trial is a suspect's stay in a cell.
type trial struct {
	kind wire.IncidentKind
	// party names the suspects that share its cell, and is empty for one alone.
	party        string
	began, until board.Time
	// strikes are the sightings in its cell that only it can have caused.
	strikes []*sighting
}

// sight takes trouble on a shared worker, here or on another node, and sets apart
// those who may be behind it.
func (g *Guard) sight(s *sighting) {
	earlier := g.unexplained(sightingsLast)
	if g.keep(s); s.Plain && g.quarantined(s.prime()) {
		g.explain(s, s.prime()) // its request was on its way when the tenant was moved
		return
	}
	if s.node == g.Node {
		g.inquire(s)
	}
	if s.Plain {
		g.try([]string{s.prime()}, s)
		return
	}
	suspects := commonFactors(s, earlier)
	// With nothing to compare it with, it is worth a move only for a few that stand out.
	if strong := strongLeads(s); len(suspects) == 0 && len(strong) <= soloTrials {
		suspects = strong
	}
	// Those in cells already were not there, or are about to show it.
	g.try(slices.DeleteFunc(suspects, func(tenant string) bool { return g.Inmates[tenant] != nil }), s)
}

func strongLeads(s *sighting) (tenants []string) {
	for _, lead := range s.Leads {
		if lead.Weight >= begunLately {
			tenants = append(tenants, lead.Tenant)
		}
	}
	return tenants
}

// commonFactors returns the leads of s that earlier trouble of its kind had too, the
// likeliest first. The product of a tenant's weights is its likelihood.
func commonFactors(s *sighting, earlier []*sighting) []string {
	weights, score := map[string]float64{}, map[string]float64{}
	for _, lead := range s.Leads {
		weights[lead.Tenant] = lead.Weight
	}
	for _, other := range earlier {
		if other.Kind != s.Kind || other.Plain {
			continue
		}
		for _, lead := range other.Leads {
			if weight, common := weights[lead.Tenant]; common {
				score[lead.Tenant] += weight * lead.Weight
			}
		}
	}
	return slices.SortedFunc(maps.Keys(score), func(a, b string) int { return cmp.Or(cmp.Compare(score[b], score[a]), cmp.Compare(a, b)) })
}

// try moves suspects, the likeliest first, to trial cells.
func (g *Guard) try(suspects []string, s *sighting) {
	for i, tenant := range suspects {
		in := g.admit(tenant)
		if in == nil || in.standing() == wire.Quarantined {
			continue
		}
		if in.trial == nil {
			in.trial = &trial{kind: s.Kind, began: g.now}
		}
		if in.trial.party = ""; i >= soloTrials {
			in.trial.party = s.ID + string(rune('a'+(i-soloTrials)%groupTrials))
		}
		g.prolong(in)
	}
}

// prolong gives the trouble time to come again.
func (g *Guard) prolong(in *inmate) {
	length, previous := shortestTrial, g.now
	for _, s := range slices.Backward(g.sightings) {
		if s.culprit == "" && s.fits(in.Name) && s.weight(in.Name) > waiting {
			length, previous = max(length, trialGaps*previous.Sub(s.at)), s.at
		}
	}
	in.trial.until = max(in.trial.until, g.after(min(length, sightingsLast)))
}

// sightInCell takes trouble in a cell.
func (g *Guard) sightInCell(c *cell, s *sighting) {
	alone := len(c.Tenants) == 1 && !c.Shared
	var accused *inmate
	switch {
	case alone && len(s.Leads) > 0: // a cell that has had no work says nothing of its tenant
		s.Plain, accused = true, g.Inmates[c.Tenants[0]]
	case s.Plain:
		accused = g.Inmates[s.prime()]
	}
	if accused != nil {
		accused.note(s)
	}
	if c.Purpose == Custody {
		g.offend(accused, c, s)
		return
	}
	g.keep(s)
	g.inquire(s)
	if accused == nil {
		g.try(ranked(c.Tenants, s), s)
		return
	}
	g.try([]string{accused.Name}, s)
	if t := accused.trial; t != nil && (alone || g.pointedAt(accused.Name) >= plainEnough) {
		t.strikes = append(t.strikes[max(len(t.strikes)-maxStrikes+1, 0):], s)
	}
}

// ranked returns a cell's tenants, those with the most weight first. With no lead
// at all, it returns none.
func ranked(tenants []string, s *sighting) []string {
	if len(s.Leads) == 0 {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(tenants), func(a, b string) int { return cmp.Compare(s.weight(b), s.weight(a)) })
}

// pointedAt counts the unexplained sightings that point at a tenant alone.
func (g *Guard) pointedAt(tenant string) (count int) {
	for _, s := range g.unexplained(sightingsLast) {
		if s.prime() == tenant {
			count++
		}
	}
	return count
}
