package policy

import (
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// A realm is the ordinary sites or the standby ones. Load moves only within it.
type realm struct {
	atlas  *atlas
	sites  []*site
	roster *roster
	// level is the load to which sites are filled, and contained says that a flood is being kept from them.
	level     float64
	contained bool
}

// A site is what is remembered of one from step to step.
type site struct {
	*ground
	index int
	// up has, for each node, its addresses that pass their probes.
	up [][]netip.Addr
	// capacity is that of its healthy nodes that are not drained.
	capacity float64
	healthy  int
	// complete says that every node is healthy or drained.
	complete bool

	gauge
	shedding
}

func (s *site) live() bool { return s.capacity > 0 }

// adopt takes a new atlas, and keeps what is known of the sites that remain.
func (r *realm) adopt(a *atlas) {
	known := map[siteKey]*site{}
	for _, s := range r.sites {
		known[s.siteKey] = s
	}
	r.atlas, r.roster, r.sites = a, nil, make([]*site, len(a.sites))
	for i := range a.sites {
		g := &a.sites[i]
		s := known[g.siteKey]
		if delete(known, g.siteKey); s == nil {
			s = new(site)
			s.rest.kept = settled(1)
			s.pool(0, 0)
		}
		s.keepMeters(g)
		s.ground, s.index, s.up, s.tiers = g, i, make([][]netip.Addr, len(g.nodes)), nil
		r.sites[i] = s
	}
	for _, gone := range known {
		gone.capacity = 0
	}
}

func (r *realm) step(t tick, sights map[string]Sight) *view {
	for _, s := range r.sites {
		if s.look(sights) {
			r.roster = nil
		}
		s.read(t, sights)
	}
	if r.roster == nil {
		r.roster = r.muster()
	}
	r.shield(t)
	v := &view{atlas: r.atlas, roster: r.roster, routes: make([]route, len(r.sites)), states: make([]wire.SiteState, len(r.sites))}
	for i, s := range r.sites {
		v.routes[i], v.states[i] = s.route(t, r.roster), s.state()
	}
	return v
}

// look takes in the health of the site's nodes, and reports whether it has changed.
func (s *site) look(sights map[string]Sight) (changed bool) {
	s.capacity, s.healthy, s.complete = 0, 0, true
	for i, node := range s.nodes {
		up := node.addresses
		if down := sights[node.name].Down; len(down) > 0 {
			up = slices.DeleteFunc(slices.Clone(up), func(address netip.Addr) bool {
				return slices.ContainsFunc(down, func(other netip.Addr) bool { return other.Unmap() == address })
			})
		}
		changed = changed || !slices.Equal(up, s.up[i])
		if s.up[i] = up; len(up) == 0 {
			s.complete = s.complete && node.drained
			continue
		}
		if s.healthy++; !node.drained {
			s.capacity += node.capacity
		}
	}
	return changed
}

func (s *site) state() wire.SiteState {
	state := wire.SiteState{Name: s.name, Ring: wire.RingPrimary, Standby: s.standby, Nodes: len(s.nodes), Healthy: s.healthy, Shed: 1}
	if s.fallback {
		state.Ring = wire.RingFallback
	}
	if s.live() {
		state.Load, state.Shed = s.shown, s.shedShare()
	}
	return state
}

// A roster has the healthy addresses. It is made anew when health changes.
type roster struct {
	pools         []sitePools
	live, drained [2]choice
}

type sitePools struct{ live, drained [2]pool }

func (r *realm) muster() *roster {
	all := &roster{pools: make([]sitePools, len(r.sites))}
	for i, s := range r.sites {
		var live, drained weights
		for n, node := range s.nodes {
			if node.drained {
				drained.add(s.up[n], node.capacity)
			} else {
				live.add(s.up[n], node.capacity)
			}
		}
		all.pools[i] = sitePools{live.pools(i), drained.pools(i)}
	}
	for family := range all.live {
		all.live[family] = r.atlas.choose(func(site int) bool { return !all.pools[site].live[family].empty() })
		all.drained[family] = r.atlas.choose(func(site int) bool { return !all.pools[site].drained[family].empty() })
	}
	return all
}
