package policy

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Plan answers questions. Its decisions never change, and it is safe for concurrent use.
type Plan struct {
	names             *names
	ordinary, standby *view
	// small is Options.StandbyShare, and failedOver the share that the standby fleet has in the others' stead.
	small, failedOver float64
}

// Question is a query for the addresses of a name in the zone.
type Question struct {
	// Name is whole, in lower case and with no final dot. Answer does not keep it.
	Name []byte
	// Client is the client subnet's address, or else the resolver's.
	Client netip.Addr
	IPv6   bool
}

// Answer appends up to MaxAddresses to list, and allocates nothing. Scope is how many leading
// bits of the client's address the answer holds for. There are no addresses only where no
// node that could serve the name has one of that family.
func (p *Plan) Answer(list []netip.Addr, q Question, dice *Dice) (_ []netip.Addr, scope int) {
	if p.ordinary == nil {
		return list, 0
	}
	a := asker{name: q.Name, address: q.Client.Unmap(), names: p.names, dice: dice}
	if q.IPv6 {
		a.family = 1
	}
	dice.seed(a.address)
	from := p.standbyPool(&a)
	if from == nil {
		from = p.ordinary.best(&a)
	}
	if q.Client.Is4In6() && a.scope > 0 {
		a.scope += 96
	}
	return from.deal(list, dice), a.scope
}

// standbyPool returns the standby nodes that are to answer, or nil.
func (p *Plan) standbyPool(a *asker) *pool {
	ordinary, standby := p.ordinary, p.standby
	switch {
	case len(standby.atlas.sites) == 0:
		return nil
	case len(ordinary.atlas.sites) == 0:
		return standby.best(a)
	}
	failedOver, live := p.failedOver, !ordinary.live[a.family].empty()
	if !live && !ordinary.atlas.everyone[a.family].empty() {
		failedOver = 1 // the other family's nodes may be well
	}
	roll := a.dice.roll(standbyStream + a.family)
	if roll >= max(p.small, failedOver) {
		return nil
	}
	tenant := p.names.critical(a.name)
	whole := tenant != nil && tenant.Whole
	if roll >= failedOver {
		if !whole || standby.live[a.family].empty() {
			return nil
		}
		if site := standby.pick(a); !standby.routes[site].unfit {
			return &standby.pools[site].live[a.family]
		}
		return nil
	}
	// Drained nodes have every host, which the standby fleet may not.
	drained := !live && !ordinary.drained[a.family].empty()
	if tenant == nil && !p.names.bare(a.name) || drained && !whole || (live || drained) && standby.live[a.family].empty() {
		return nil
	}
	return standby.healthy(a)
}

// Sites describes the sites, in order of name.
func (p *Plan) Sites() []wire.SiteState {
	if p.ordinary == nil {
		return nil
	}
	states := slices.Concat(p.ordinary.states, p.standby.states)
	slices.SortStableFunc(states, func(a, b wire.SiteState) int { return cmp.Compare(a.Name, b.Name) })
	return states
}

// OnStandby reports whether critical tenants are sent to the standby fleet alone.
func (p *Plan) OnStandby() bool { return p.failedOver == 1 }

// A view is a Plan's part for one realm. Its slices are by site.
type view struct {
	atlas *atlas
	*roster
	routes []route
	states []wire.SiteState
}

// best returns healthy nodes, or else all.
func (v *view) best(a *asker) *pool {
	if from := v.healthy(a); from != nil {
		return from
	}
	return &v.atlas.everyone[a.family]
}

// healthy returns healthy nodes, which are drained only if all such are, or nil.
func (v *view) healthy(a *asker) *pool {
	if !v.live[a.family].empty() {
		return &v.pools[v.pick(a)].live[a.family]
	}
	if drained := &v.drained[a.family]; !drained.empty() {
		return &v.pools[v.atlas.nearest(a, drained, nil)].drained[a.family]
	}
	return nil
}

// pick returns a live site, of which there must be one.
func (v *view) pick(a *asker) int {
	home := v.atlas.nearest(a, &v.atlas.homes[a.family], nil)
	if r := &v.routes[home]; v.pools[home].live[a.family].empty() && (!r.lost || r.away[a.family].empty()) {
		home = v.atlas.nearest(a, &v.live[a.family], v.atlas.sites[home].point)
	}
	r := &v.routes[home]
	share, stream := r.share(a)
	away := &r.away[a.family]
	if share == 0 || away.empty() {
		return home
	}
	// The more answers a resolver keeps, the closer its clients come to the share.
	a.narrow(a.subnetBits())
	if roll := a.dice.roll(siteStreams + 2*(home*31+stream) + a.family); roll < share {
		return away.draw(roll / share)
	}
	return home
}

// A route says what becomes of the clients whose home is one site.
type route struct {
	// rest is the share that goes away, but for tenants that have their own.
	rest    float64
	tenants map[string]tenantRoute
	// strangers, if not nil, is raised by a question for none of those tenants.
	strangers *flag
	away      [2]lottery
	// lost says that all go away. Without it, each client of a dead site takes its own next nearest.
	lost bool
	// unfit says that the site has been failing requests or overloaded.
	unfit bool
}

type tenantRoute struct {
	share  float64
	stream int
	asked  *flag
}

// share returns the chance that the asker is sent away, and a number for those who have that chance.
func (r *route) share(a *asker) (share float64, stream int) {
	if len(r.tenants) == 0 {
		return r.rest, 0
	}
	tenant, found := r.tenants[string(a.names.labels(a.name))]
	if !found {
		if critical := a.names.byHost(a.name); critical != nil {
			tenant, found = r.tenants[critical.Name]
		}
	}
	if !found {
		r.strangers.raise()
		return r.rest, 0
	}
	tenant.asked.raise()
	return tenant.share, tenant.stream
}
