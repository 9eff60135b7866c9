package guard

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Memory is what outlasts a guard. Later releases read it, so fields are only added.
type Memory struct {
	// Epoch is the Settings.Epoch of the times in State.
	Epoch time.Time
	State json.RawMessage
}

// state is the part of a guard that a Memory holds. Suspicions are not in it.
type state struct {
	Inmates map[string]*inmate
	Priors  map[string]prior
	// Seats are the cells, and Tenures the last tenure given.
	Seats   []cell
	Tenures uint64
	// Incidents are in the order in which they opened.
	Incidents []*wire.Incident
	// Released has, by tenant, the release that has been carried out. Pardoned has the
	// other nodes' convictions that one has ended here.
	Released map[string]string
	Pardoned map[string]bool
}

func (g *Guard) remember() *Memory {
	text, _ := json.Marshal(&g.state) // it has no field that could fail
	return &Memory{Epoch: g.Epoch, State: text}
}

// recall takes up a memory. With one that cannot be read, culprits are found again.
func (g *Guard) recall(m *Memory) {
	var old state
	if m == nil || json.Unmarshal(m.State, &old) != nil {
		m, old = &Memory{Epoch: g.Epoch}, state{}
	}
	g.state = state{
		Inmates: map[string]*inmate{}, Priors: map[string]prior{}, Released: map[string]string{}, Pardoned: map[string]bool{},
		Seats: old.Seats, Tenures: old.Tenures,
	}
	maps.Copy(g.Released, old.Released)
	maps.Copy(g.Pardoned, old.Pardoned)
	shift := board.Time(m.Epoch.Sub(g.Epoch))
	// The wall clock may have been set back.
	past := func(t board.Time) board.Time { return min(t+shift, g.now) }
	for name, p := range old.Priors {
		g.Priors[name] = prior{p.Convictions, past(p.Released)}
	}
	for name, in := range old.Inmates {
		if in == nil {
			continue
		}
		if in.Name, in.Since = name, past(in.Since); in.Growth != nil {
			in.Growth.Busy = past(in.Growth.Busy)
		}
		if c := in.Conviction; c != nil {
			c.Offended = past(c.Offended)
			for i := range c.Blocks {
				c.Blocks[i].Until = min(c.Blocks[i].Until+shift, g.after(longestTerm))
			}
		}
		// The other nodes say again what still holds.
		in.Heard, g.Inmates[name] = nil, in
	}
	for i := range g.Seats {
		g.Seats[i].NotBefore = 0
	}
	for _, incident := range old.Incidents {
		if incident == nil {
			continue
		}
		if g.Incidents = append(g.Incidents, incident); incident.State == wire.Investigating {
			g.inquiries[incident.Kind] = incident
		}
	}
}
