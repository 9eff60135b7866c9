package guard

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A guard tells of its toldSightings latest sightings for toldFor, each with toldLeads,
// and of its toldConvictions latest convictions.
const (
	toldSightings   = 8
	toldFor         = 10 * time.Second
	toldLeads       = 16
	toldConvictions = 64
)

// Testimony is what a guard tells the others of its site. It is only ever its own
// word, so a verdict ends everywhere when the node that gave it says no more.
type Testimony struct {
	Sightings   []Sighting   `json:",omitempty"`
	Convictions []Conviction `json:",omitempty"`
}

// Conviction is a verdict, as other nodes hear of it.
type Conviction struct {
	ID, Tenant string
	Kind       wire.IncidentKind
	Blocks     []wire.Block `json:",omitempty"`
}

// fresh returns this node's sightings that are worth telling.
func (g *Guard) fresh() []*sighting {
	own := slices.DeleteFunc(g.unexplained(toldFor), func(s *sighting) bool { return s.node != g.Node || len(s.Leads) == 0 })
	return own[max(len(own)-toldSightings, 0):]
}

func (g *Guard) testify() {
	var t Testimony
	for _, s := range g.fresh() {
		told := s.Sighting
		told.Leads = told.Leads[:min(len(told.Leads), toldLeads)]
		t.Sightings = append(t.Sightings, told)
	}
	for _, in := range slices.Backward(g.bySeniority()) {
		if c := in.Conviction; c != nil && len(t.Convictions) < toldConvictions {
			t.Convictions = append(t.Convictions, Conviction{ID: c.Incident, Tenant: in.Name, Kind: c.Kind, Blocks: c.inForce()})
		}
	}
	if g.first || !reflect.DeepEqual(t, g.said.testimony) {
		g.next.Testimony, g.said.testimony = &t, t
	}
}

// Hear takes the testimony of all the other nodes that answer, by their names.
func (g *Guard) Hear(now board.Time, site map[string]Testimony) {
	g.now, g.moved = now, true
	for _, in := range g.Inmates {
		in.Heard = nil
	}
	told, heard := map[string]bool{}, map[string][]string{}
	for _, node := range slices.Sorted(maps.Keys(site)) {
		for _, c := range site[node].Convictions {
			if told[c.ID] = true; !g.Pardoned[c.ID] {
				g.hearConviction(node, c)
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(site)) {
		for _, s := range site[node].Sightings {
			heard[node] = append(heard[node], s.ID)
			if !slices.Contains(g.heard[node], s.ID) && troubles[s.Kind] != "" && len(s.Leads) > 0 {
				g.sight(&sighting{Sighting: s, node: node, seat: -1, at: now, detail: "had the same trouble"})
			}
		}
	}
	g.heard = heard
	maps.DeleteFunc(g.Pardoned, func(id string, _ bool) bool { return !told[id] })
}

func (g *Guard) hearConviction(node string, c Conviction) {
	in := g.admit(c.Tenant)
	if in == nil {
		return
	}
	if in.Heard == nil {
		in.Heard = map[string]Conviction{}
	}
	in.Heard[node] = c
	if in.Growth != nil {
		g.shrink(in, "quarantined by "+node)
	}
	// Where this node saw the trouble too, it has a case of its own to close.
	if in.Conviction == nil && slices.ContainsFunc(g.unexplained(shortestTrial), func(s *sighting) bool {
		return s.node == g.Node && s.Kind == c.Kind && s.fits(c.Tenant) && s.weight(c.Tenant) > waiting
	}) {
		g.convict(in, c.Kind, "quarantined, since "+node+" has found it guilty of the same")
		return
	}
	g.explainAll(c.Tenant, c.Kind)
	in.trial = nil
	g.clearOthers(c.Kind)
}
