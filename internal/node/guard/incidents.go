package guard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The board shows up to maxIncidents, those that are open before any other.
	maxIncidents = 128
	// namedSuspects is how many one item of evidence names.
	namedSuspects = 4
)

// troubles are what a tenant of each kind of incident does to workers.
var troubles = map[wire.IncidentKind]string{
	wire.Crash:          "crashes workers",
	wire.Hang:           "hangs workers",
	wire.CPUBurn:        "burns CPU",
	wire.MemoryGrowth:   "leaks memory",
	wire.HandshakeFlood: "floods workers with TLS handshakes",
}

func (g *Guard) open(kind wire.IncidentKind, state wire.IncidentState, tenant, summary string) *wire.Incident {
	incident := &wire.Incident{ID: g.newID(), Node: g.Node, Kind: kind, State: state, Tenant: tenant, Summary: summary, Started: g.wall(g.now)}
	g.Incidents = append(g.Incidents, incident)
	return incident
}

// incident returns the one with an ID, or nil.
func (g *Guard) incident(id string) *wire.Incident {
	if i := slices.IndexFunc(g.Incidents, func(in *wire.Incident) bool { return in.ID == id }); i >= 0 {
		return g.Incidents[i]
	}
	return nil
}

// record adds evidence to an incident, which may be nil, and so makes it news.
func (g *Guard) record(incident *wire.Incident, evidence ...wire.Evidence) {
	if incident == nil {
		return
	}
	// A copy, since earlier decisions still refer to the list.
	all := slices.Concat(incident.Evidence, evidence)
	if extra := len(all) - wire.MaxEvidence; extra > 0 {
		all = slices.Delete(all, wire.MaxEvidence/2, wire.MaxEvidence/2+extra)
	}
	incident.Evidence, incident.Updated = all, g.wall(g.now)
	if !slices.Contains(g.news, incident) {
		incident.Revision++
		g.news = append(g.news, incident)
	}
}

func (g *Guard) remark(detail string) wire.Evidence {
	return wire.Evidence{Time: g.wall(g.now), Node: g.Node, Detail: detail}
}

// evidenceOf describes a sighting. It gives a request only of the tenant that is named.
func (g *Guard) evidenceOf(s *sighting, named string) wire.Evidence {
	e := wire.Evidence{Time: g.wall(s.at), Node: s.node, Process: s.Process, Detail: s.detail}
	for _, lead := range s.Leads[:min(len(s.Leads), namedSuspects)] {
		if !s.Plain || len(e.Suspects) == 0 {
			e.Suspects = append(e.Suspects, lead.Tenant)
		}
	}
	if w := lastRunning(s.work); w != nil && w.Tenant == named && w.Path != "" {
		e.Detail += fmt.Sprintf(", running %s %s from %s", w.Method, w.Path, w.Client)
	}
	return e
}

func (g *Guard) end(incident *wire.Incident, state wire.IncidentState, why string) {
	incident.State, incident.Ended, incident.Blocks = state, g.wall(g.now), nil
	g.record(incident, g.remark(why))
}

func (g *Guard) resolve(id, why string) {
	if incident := g.incident(id); incident != nil {
		incident.Summary = incident.Tenant + ": " + why
		g.end(incident, wire.Resolved, why)
	}
}

// noteMishap records the end of a process for which no tenant can be to blame.
func (g *Guard) noteMishap(e *Ending) {
	process := cmp.Or(e.Process, g.process(e.Seat))
	incident := g.open(e.Kind, wire.NoCulprit, "", process+" "+e.How+", and was replaced; no tenant is to blame")
	incident.Ended = incident.Started
	g.record(incident, wire.Evidence{Time: g.wall(g.now), Node: g.Node, Process: process, Detail: e.How})
}

// inquire puts a sighting in the open incident of its kind.
func (g *Guard) inquire(s *sighting) {
	if g.inquiries[s.Kind] == nil {
		g.inquiries[s.Kind] = g.open(s.Kind, wire.Investigating, "", "something "+troubles[s.Kind]+"; no tenant is named yet")
	}
	g.record(g.inquiries[s.Kind], g.evidenceOf(s, ""))
}

// unsolved reports whether this node has lately had trouble of a kind that has no culprit.
func (g *Guard) unsolved(kind wire.IncidentKind) bool {
	return slices.ContainsFunc(g.unexplained(shortestTrial), func(s *sighting) bool { return s.Kind == kind && s.node == g.Node })
}

// name returns the incident of a conviction. That is the inquiry itself, unless
// trouble is left for it to go on with.
func (g *Guard) name(tenant string, kind wire.IncidentKind, sightings []*sighting, why string) string {
	summary := tenant + " " + troubles[kind] + ", and is quarantined"
	incident := g.inquiries[kind]
	if incident == nil || g.unsolved(kind) {
		incident = g.open(kind, wire.Contained, tenant, summary)
	} else {
		delete(g.inquiries, kind)
		incident.State, incident.Tenant, incident.Summary, incident.Evidence = wire.Contained, tenant, summary, nil
	}
	for _, s := range sightings {
		if at := g.wall(s.at); at.Before(incident.Started) {
			incident.Started = at
		}
		g.record(incident, g.evidenceOf(s, tenant))
	}
	g.record(incident, g.remark(why))
	return incident.ID
}

// closeInquiries ends those whose trouble has stopped, or been explained elsewhere.
func (g *Guard) closeInquiries() {
	for kind, incident := range g.inquiries {
		going := g.unsolved(kind)
		for _, in := range g.Inmates {
			going = going || in.standing() == wire.Suspected && in.trial.kind == kind
		}
		if going {
			continue
		}
		delete(g.inquiries, kind)
		incident.Summary = "the trouble is over, and this incident names no tenant"
		g.end(incident, wire.NoCulprit, "the trouble has stopped")
	}
}

// publish puts the incidents into the next decision, and forgets the oldest that have ended.
func (g *Guard) publish() {
	for _, incident := range g.news {
		g.next.News = append(g.next.News, *incident)
	}
	g.news = nil
	shown, room := map[*wire.Incident]bool{}, board.MaxBulletinSize-2
	for _, open := range []bool{true, false} {
		for _, incident := range slices.Backward(g.Incidents) {
			if incident.Ended.IsZero() != open || len(shown) == maxIncidents {
				continue
			}
			if text, _ := json.Marshal(incident); len(text) < room { // it has no field that could fail
				shown[incident], room = true, room-len(text)-1
			}
		}
	}
	g.Incidents = slices.DeleteFunc(g.Incidents, func(in *wire.Incident) bool { return !in.Ended.IsZero() && !shown[in] })
	g.next.Incidents = []wire.Incident{}
	for _, incident := range slices.Backward(g.Incidents) {
		if shown[incident] {
			g.next.Incidents = append(g.next.Incidents, *incident)
		}
	}
}
