package guard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Obey takes the operator's mandates and the store's quarantines, when either has
// changed. A nil one has not been heard yet, and changes nothing.
func (g *Guard) Obey(now board.Time, mandates wire.Mandates, sealed map[string]string) {
	g.now, g.moved = now, true
	for _, in := range g.Inmates {
		if m := mandates[in.Name]; in.Hold != nil && mandates != nil && !m.Hold {
			g.resolve(in.Hold.Incident, cmp.Or(m.Reason, "released by the operator"))
			in.Hold = nil
		}
		if _, still := sealed[in.Name]; in.Seal != nil && sealed != nil && !still {
			g.resolve(in.Seal.Incident, "its faulty release has been replaced or let go")
			in.Seal = nil
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(mandates)) {
		if m := mandates[tenant]; !m.Hold && g.Released[tenant] != m.ID {
			g.Released[tenant] = m.ID
			g.release(tenant, cmp.Or(m.Reason, "released by the operator"))
		} else if m.Hold {
			g.detain(tenant, wire.ByOperator, "by the operator", m.Reason, func(in *inmate) **order { return &in.Hold })
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(sealed)) {
		g.detain(tenant, wire.BadRelease, "until its next change", sealed[tenant], func(in *inmate) **order { return &in.Seal })
	}
	if mandates != nil {
		maps.DeleteFunc(g.Released, func(tenant, id string) bool { return mandates[tenant].ID != id })
	}
}

// detain quarantines a tenant on another's word, unless it has been on that one already.
func (g *Guard) detain(tenant string, kind wire.IncidentKind, how, reason string, field func(*inmate) **order) {
	in := g.admit(tenant)
	if in == nil || *field(in) != nil {
		return
	}
	if in.trial = nil; in.Growth != nil {
		g.shrink(in, "quarantined")
	}
	incident := g.open(kind, wire.Contained, tenant, tenant+" is quarantined "+how)
	g.record(incident, g.remark(cmp.Or(reason, "quarantined "+how)))
	*field(in) = &order{Incident: incident.ID}
}

// release gives a tenant a clean slate. If it offends again, it is tried again.
func (g *Guard) release(tenant, why string) {
	delete(g.Priors, tenant)
	g.dismiss(tenant)
	in := g.Inmates[tenant]
	if in == nil {
		return
	}
	for _, c := range in.Heard {
		g.Pardoned[c.ID] = true
	}
	if in.Heard, in.trial = nil, nil; in.Conviction != nil {
		g.acquit(in, why)
	}
}

// dismiss drops the evidence that points at a tenant alone.
func (g *Guard) dismiss(tenant string) {
	g.sightings = slices.DeleteFunc(g.sightings, func(s *sighting) bool { return s.prime() == tenant })
}
