package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A sighting is kept for sightingsLast, and up to maxSightings are, with up to maxLeads each.
	sightingsLast = 10 * time.Minute
	maxSightings  = 256
	maxLeads      = 1024
)

// The weights of leads, by what the tenant was doing when the process stopped.
const (
	// ranLast is the work that was begun last of all that needed the processor.
	ranLast = 100
	// begunLately is other work in flight. A tenant that has had some for longer than
	// lately/4 is there at any crash, so its presence says less: it is waiting.
	begunLately = 20
	waiting     = 4
	// justEnded falls to endedLately as the end recedes by justNow.
	justEnded   = 16
	endedLately = 1

	justNow = 100 * time.Millisecond
	lately  = time.Second
)

// Sighting is one piece of trouble in one process, as other nodes hear of it.
type Sighting struct {
	ID      string
	Kind    wire.IncidentKind
	Process string
	// Leads are the tenants that may have caused it, the likeliest first. With Plain,
	// the evidence points at the first alone.
	Leads []Lead
	Plain bool
}

// Lead is a tenant that had work in a troubled process.
type Lead struct {
	Tenant string
	Weight float64
}

// sighting is a Sighting with what this node knows of it.
type sighting struct {
	Sighting
	node string
	// seat is -1 on another node.
	seat, pid int
	at        board.Time
	detail    string
	exit      uint64
	// work is that of a process that has ended, at the time stopped.
	work    []board.Work
	stopped board.Time
	// culprit is the convicted tenant that explains it.
	culprit string
}

func (s *Sighting) prime() string {
	if s.Plain {
		return s.Leads[0].Tenant
	}
	return ""
}

// weight returns a tenant's, or zero.
func (s *Sighting) weight(tenant string) float64 {
	for _, lead := range s.Leads {
		if lead.Tenant == tenant {
			return lead.Weight
		}
	}
	return 0
}

// fits reports whether the tenant could be behind the sighting.
func (s *Sighting) fits(tenant string) bool {
	return s.prime() == tenant || !s.Plain && s.weight(tenant) > 0
}

func (g *Guard) onSharedWorker(s *sighting) bool { return s.seat >= 0 && s.seat < g.Workers }

func (g *Guard) newSighting(kind wire.IncidentKind, seat, pid int, detail string, weights map[string]float64) *sighting {
	s := &sighting{
		Sighting: Sighting{ID: g.newID(), Kind: kind, Process: g.process(seat)},
		node:     g.Node, seat: seat, pid: pid, at: g.now, detail: detail,
	}
	for tenant, weight := range weights {
		s.Leads = append(s.Leads, Lead{tenant, weight})
	}
	slices.SortFunc(s.Leads, func(a, b Lead) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Tenant, b.Tenant)) })
	s.Leads = s.Leads[:min(len(s.Leads), maxLeads)]
	s.Plain = len(s.Leads) > 0 && s.Leads[0].Weight >= ranLast
	return s
}

// sightingOf weighs whose work a process had when it ended. In a cell, only its own
// tenants count.
func (g *Guard) sightingOf(e *Ending, c *cell) *sighting {
	weights, inFlight := map[string]float64{}, 0
	for tenant := range g.witness.Active(e.PID, e.At-board.Time(2*lately)) {
		weights[tenant] = endedLately
	}
	habitual := map[string]bool{}
	for _, w := range e.Work {
		if w.End == 0 {
			inFlight++
			habitual[w.Tenant] = habitual[w.Tenant] || e.At.Sub(w.Start) > lately/4
		}
	}
	for _, w := range e.Work {
		if weight := weigh(&w, e.At, habitual[w.Tenant]); weight > weights[w.Tenant] {
			weights[w.Tenant] = weight
		}
	}
	detail := fmt.Sprintf("%s, with %d in flight", e.How, inFlight)
	if w := lastRunning(e.Work); w != nil && e.Kind != wire.MemoryGrowth {
		weights[w.Tenant] = ranLast
	}
	if c != nil {
		maps.DeleteFunc(weights, func(tenant string, _ float64) bool { return !slices.Contains(c.Tenants, tenant) })
	}
	s := g.newSighting(e.Kind, e.Seat, e.PID, detail, weights)
	s.exit, s.work, s.stopped = e.Exit, e.Work, e.At
	return s
}

func weigh(w *board.Work, stopped board.Time, habitual bool) float64 {
	ago := max(stopped.Sub(w.End), 0)
	switch {
	case w.End == 0 && !habitual:
		return begunLately
	case w.End == 0:
		return waiting
	case ago < justNow:
		return justEnded - (justEnded-endedLately)*float64(ago)/float64(justNow)
	case ago < 2*lately:
		return endedLately
	}
	return 0
}

// lastRunning returns the work that was on the processor when the process stopped, if
// the breadcrumbs show one.
func lastRunning(work []board.Work) (last *board.Work) {
	for i := range work {
		w := &work[i]
		if w.End == 0 && !w.Phase.Waits() && (last == nil || w.Start > last.Start) {
			last = w
		}
	}
	return last
}

// keep adds a sighting to the evidence.
func (g *Guard) keep(s *sighting) {
	g.sightings = append(g.sightings, s)
	g.sightings, g.moved = g.sightings[max(len(g.sightings)-maxSightings, 0):], true
}

// forget drops the evidence and the records that are too old to count.
func (g *Guard) forget() {
	g.sightings = slices.DeleteFunc(g.sightings, func(s *sighting) bool { return g.since(s.at) > sightingsLast })
	maps.DeleteFunc(g.Priors, func(_ string, p prior) bool { return g.since(p.Released) > priorsLast })
	if told := g.said.testimony.Sightings; len(told) > 0 && len(g.fresh()) < len(told) {
		g.moved = true
	}
}

// unexplained returns the sightings that have no culprit, within a time.
func (g *Guard) unexplained(within time.Duration) (found []*sighting) {
	for _, s := range g.sightings {
		if s.culprit == "" && g.since(s.at) <= within {
			found = append(found, s)
		}
	}
	return found
}
