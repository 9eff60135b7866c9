package guard

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// plainEnough sightings that point at one tenant stand for a cell of its own.
	plainEnough = 3
	maxStrikes  = 8
	// A strike waits for coincidence, in case the other processes end with it. A case
	// is heard no sooner than hearing after it began, in case it is one of many.
	coincidence = 80 * time.Millisecond
	hearing     = 300 * time.Millisecond
	// Trouble is widespread where it would take more than fewCulprits to explain what
	// there has been of its kind within episode.
	fewCulprits = 4
	episode     = 30 * time.Second
	// It then convicts only those who go on while the shared workers have been calm
	// for a while, with one tenant at least for each controlRatio under suspicion.
	shortestCalm, longestCalm = 2 * time.Second, 10 * time.Second
	controlRatio              = 4
)

// judge convicts the suspects against whom there is proof.
func (g *Guard) judge() {
	var proven []*inmate
	for _, in := range g.Inmates {
		if in.trial != nil && len(in.trial.strikes) > 0 && in.standing() != wire.Quarantined && g.proven(in) {
			proven = append(proven, in)
		}
	}
	for _, in := range proven {
		strike := in.trial.strikes[len(in.trial.strikes)-1]
		g.convict(in, strike.Kind, fmt.Sprintf("quarantined, since the trouble followed it to %s", strike.Process))
	}
}

func (g *Guard) proven(in *inmate) bool {
	var strikes []*sighting
	for _, s := range in.trial.strikes {
		if g.since(s.at) >= coincidence && g.since(s.at) <= episode && !g.coincided(s) {
			strikes = append(strikes, s)
		}
	}
	against := slices.DeleteFunc(g.unexplained(sightingsLast), func(s *sighting) bool { return !s.fits(in.Name) })
	if len(strikes) == 0 || len(against) < 2 || g.since(against[0].at) < hearing {
		return false
	}
	last := strikes[len(strikes)-1]
	switch culprits := g.culpritsNeeded(last.Kind); {
	case g.since(last.at) > shortestCalm: // it has stopped, and only the others' going home would convict it
		return false
	case culprits <= 1:
		return true
	case culprits <= fewCulprits:
		return len(strikes) >= 2 && g.witness.CountTenants(culprits+1) > culprits
	default:
		return len(strikes) >= 2 && g.standsOut(last, culprits)
	}
}

// coincided reports whether most shared workers had the same trouble at that moment.
func (g *Guard) coincided(strike *sighting) bool {
	seats := map[int]bool{}
	for _, s := range g.sightings {
		if g.onSharedWorker(s) && s.Kind == strike.Kind && s.at.Sub(strike.at).Abs() <= coincidence {
			seats[s.seat] = true
		}
	}
	return len(seats) > max(g.ShardSize, g.Workers/2)
}

// culpritsNeeded estimates how many tenants it takes to explain the episode's trouble
// of one kind.
func (g *Guard) culpritsNeeded(kind wire.IncidentKind) int {
	sightings := slices.DeleteFunc(g.unexplained(episode), func(s *sighting) bool { return s.Kind != kind })
	named := map[string]bool{}
	for _, s := range sightings {
		if s.Plain && !g.cleared(s) {
			named[s.prime()] = true
		}
	}
	// What is left takes a tenant for each shard's worth of workers, and one for each
	// sighting whose likeliest leads no earlier one has.
	seats, likeliest, others := map[int]bool{}, map[string]bool{}, 0
	for _, s := range sightings {
		likely := func(among map[string]bool) bool {
			return slices.ContainsFunc(s.Leads, func(l Lead) bool { return among[l.Tenant] && 2*l.Weight > s.Leads[0].Weight })
		}
		if s.Plain || likely(named) {
			continue
		}
		if g.onSharedWorker(s) {
			seats[s.seat] = true
		}
		if len(s.Leads) > 0 && !likely(likeliest) {
			others++
			for _, l := range s.Leads {
				likeliest[l.Tenant] = likeliest[l.Tenant] || l.Weight == s.Leads[0].Weight
			}
		}
	}
	return len(named) + max(others, len(seats)/g.ShardSize)
}

// cleared reports whether the tenant that a sighting pointed at has since been through
// a whole trial with no strike.
func (g *Guard) cleared(s *sighting) bool {
	return g.Inmates[s.prime()] == nil && g.since(s.at) >= shortestTrial
}

// standsOut reports whether, in widespread trouble, a strike came when the shared
// workers had been serving enough other tenants in peace.
func (g *Guard) standsOut(strike *sighting, culprits int) bool {
	first, last := strike.at, board.Time(0)
	for _, s := range g.sightings {
		if g.onSharedWorker(s) && s.Kind == strike.Kind && g.since(s.at) <= episode {
			first, last = min(first, s.at), max(last, s.at)
		}
	}
	calm := min(max(last.Sub(first)/2, shortestCalm), longestCalm)
	if strike.at.Sub(last) < calm {
		return false
	}
	controls := map[string]bool{}
	for seat, gauge := range g.gauges {
		if seat >= g.Workers {
			continue
		}
		for tenant := range g.witness.Active(gauge.pid, strike.at-board.Time(calm)) {
			if g.Inmates[tenant] == nil {
				controls[tenant] = true
			}
		}
	}
	return len(controls)*controlRatio >= culprits
}

// convict quarantines a tenant, with all the sightings that it explains as evidence.
func (g *Guard) convict(in *inmate, kind wire.IncidentKind, why string) {
	evidence := g.explainAll(in.Name, kind)
	if in.Growth != nil {
		g.shrink(in, "quarantined")
	}
	repeats := g.Priors[in.Name].Convictions
	in.trial, g.moved = nil, true
	in.Conviction = &conviction{Kind: kind, Offended: g.now, Repeats: repeats, Term: doubled(g.Term, repeats, longestTerm)}
	in.Conviction.Incident = g.name(in.Name, kind, evidence, why)
	g.block(in)
	g.clearOthers(kind)
	if kind == wire.MemoryGrowth {
		g.renewBloated()
	}
}

// explainAll puts down to a culprit the sightings that point at it, or that are of its
// kind of trouble and fit it, and returns them.
func (g *Guard) explainAll(tenant string, kind wire.IncidentKind) (explained []*sighting) {
	for _, s := range g.unexplained(sightingsLast) {
		if s.prime() == tenant || s.Kind == kind && s.fits(tenant) {
			g.explain(s, tenant)
			explained = append(explained, s)
		}
	}
	return explained
}

// explain puts a sighting down to a quarantined tenant.
func (g *Guard) explain(s *sighting, tenant string) {
	if s.culprit = tenant; s.exit != 0 {
		g.next.Explained = append(g.next.Explained, s.exit)
	}
}

// clearOthers sends home the suspects against whom nothing is left.
func (g *Guard) clearOthers(kind wire.IncidentKind) {
	left := g.unexplained(sightingsLast)
	for _, in := range g.Inmates {
		if t := in.trial; t != nil && t.kind == kind && !slices.ContainsFunc(left, func(s *sighting) bool { return s.fits(in.Name) }) {
			in.trial = nil
		}
	}
}

// offend takes trouble in a custody cell. in is nil where it is not clear whose it is.
func (g *Guard) offend(in *inmate, c *cell, s *sighting) {
	if in == nil {
		// Nobody may go free on the strength of a cell that keeps failing.
		for _, name := range c.Tenants {
			if in := g.Inmates[name]; in != nil && in.Conviction != nil && s.weight(name) > endedLately {
				in.Conviction.Offended = g.now
			}
		}
		return
	}
	g.explain(s, in.Name)
	if in.Conviction == nil {
		// Another's word has put it here, and from now on this node has its own.
		if in.Seal == nil && (len(in.Heard) > 0 || len(in.crashes) >= 2) {
			g.convict(in, s.Kind, "quarantined, since the trouble went on in "+s.Process)
			g.record(g.incident(in.Conviction.Incident), g.evidenceOf(s, in.Name))
		}
		return
	}
	in.Conviction.Offended = g.now
	if s.work != nil || g.since(c.reported) >= shortestTrial {
		c.reported = g.now
		g.record(g.incident(in.Conviction.Incident), g.evidenceOf(s, in.Name))
	}
	g.block(in)
}
