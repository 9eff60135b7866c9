package policy

import (
	"cmp"
	"slices"
)

// A flow is the work of one site's clients that goes to another. One that goes to a dead
// site, or to its own, has yet to be placed.
type flow struct {
	to   *site
	work float64
}

// crumb is the least room that is worth a flow, as a part of the receiver's capacity.
const crumb = 0.01

// neighbours returns the sites in the order in which they take a site's clients, itself
// first. Those that nothing tells apart are in one tier.
func (r *realm) neighbours(s *site) [][]*site {
	if s.tiers != nil {
		return s.tiers
	}
	kin := r.atlas.kinship(s.ground)
	rank := func(o *site) [5]float64 {
		return [...]float64{unless(o == s), unless(!o.fallback), -float64(kin[o.index]), s.point.distance(o.point), unless(o.name == r.atlas.own && o.name != "")}
	}
	ranks := make([][5]float64, len(r.sites))
	var others []*site
	for i, o := range r.sites {
		if ranks[i] = rank(o); s.families[0] && o.families[0] || s.families[1] && o.families[1] {
			others = append(others, o)
		}
	}
	slices.SortFunc(others, func(a, b *site) int {
		return cmp.Or(slices.Compare(ranks[a.index][:], ranks[b.index][:]), a.index-b.index)
	})
	s.ranks = make([]int, len(r.sites))
	for start, i := 0, 0; i < len(others); i++ {
		s.ranks[others[i].index] = len(s.tiers)
		if i+1 == len(others) || ranks[others[i+1].index] != ranks[others[i].index] {
			s.tiers, start = append(s.tiers, others[start:i+1]), i+1
		}
	}
	return s.tiers
}

func unless(first bool) float64 {
	if first {
		return 0
	}
	return 1
}

// kinship says how well each site serves one site's clients: higher for a longer range
// that holds one of its ranges, then 1 for a country of both.
func (a *atlas) kinship(g *ground) []int {
	kin := make([]int, len(a.sites))
	for _, country := range g.countries {
		for _, site := range a.countries[country] {
			kin[site] = 1
		}
	}
	for _, prefix := range g.prefixes {
		for c, _ := a.ranges[familyOf(prefix.Addr())].find(bitsOf(prefix.Addr())); c != nil; c = c.wider {
			for _, site := range c.sites {
				if c.prefix.Bits() <= prefix.Bits() {
					kin[site] = max(kin[site], 2+c.prefix.Bits())
				}
			}
		}
	}
	return kin
}

// fill shares work out by room, nearest tier first, and returns the shares.
func fill(tiers [][]*site, work float64, room func(*site) float64) (shares []flow, placed float64) {
	for _, tier := range tiers {
		var all float64
		for _, to := range tier {
			all += room(to)
		}
		some := min(work-placed, all)
		if some <= 0 {
			continue
		}
		for _, to := range tier {
			if its := room(to); its > 0 {
				shares = append(shares, flow{to, some * its / all})
			}
		}
		if placed += some; some < all {
			break
		}
	}
	return shares, placed
}

// roomUnder returns the room below a load at each site but one, without crumbs.
func roomUnder(load float64, but *site) func(*site) float64 {
	return func(to *site) float64 {
		if room := to.room(load); to != but && room > crumb*to.capacity {
			return room
		}
		return 0
	}
}

func (s *site) flowing() (work float64) {
	for _, f := range s.flows {
		work += f.work
	}
	return work
}

func (s *site) flowTo(to *site) *flow {
	for _, f := range s.flows {
		if f.to == to {
			return f
		}
	}
	s.flows = append(s.flows, &flow{to: to})
	return s.flows[len(s.flows)-1]
}

// arrive books work of the site's clients that has left from for another site.
func (s *site) arrive(from *site, share flow) {
	from.pending.add(-share.work)
	share.to.pending.add(share.work)
	share.to.imported += share.work
	s.flowTo(share.to).work += share.work
}

// move takes shares out of one of the site's flows, to other sites or home.
func (s *site) move(f *flow, shares []flow) {
	for _, share := range shares {
		if share.to == s {
			s.recall(share.work / s.flowing())
			f.to.pending.add(-share.work)
			s.pending.add(share.work)
		} else {
			s.arrive(f.to, share)
		}
		f.work, f.to.imported = f.work-share.work, f.to.imported-share.work
	}
}

// inflate raises the estimate of what is away.
func (s *site) inflate(by float64) {
	for _, p := range s.list {
		if p.shed > 0 {
			p.demand *= by
		}
	}
}

// tidy drops the flows that have run dry.
func (s *site) tidy() {
	s.flows = slices.DeleteFunc(s.flows, func(f *flow) bool { return f.work <= s.ground.capacity*1e-9 })
	if len(s.flows) == 0 && s.live() {
		s.recall(1)
	}
}

// rescale brings the flows up to the estimate of what is away. Clients that ignore answers
// inflate that, but no more can have gone than the receivers have.
func (s *site) rescale() {
	_, away := s.demand()
	before, most := s.flowing(), s.ground.capacity*1e-5
	for _, f := range s.flows {
		if most += f.to.expected(); !f.to.live() || f.to == s {
			most += f.work
		}
	}
	for _, f := range s.flows {
		f.work *= min(away, most) / before
	}
	s.tidy()
}

func (s *site) route(t tick, all *roster) route {
	r := route{rest: s.rest.shed, strangers: &s.strangers, lost: !s.live(), unfit: t.since(s.unfitAt) < unfitFor}
	for _, p := range s.list {
		if p == &s.rest {
			continue
		}
		if r.tenants == nil {
			r.tenants = make(map[string]tenantRoute, len(s.list))
		}
		if p.unnamed {
			r.tenants[p.tenant] = tenantRoute{r.rest, 0, &p.asked}
		} else {
			r.tenants[p.tenant] = tenantRoute{p.shed, p.stream, &p.asked}
		}
	}
	for _, f := range s.flows {
		for family := range r.away {
			if f.to.live() && !all.pools[f.to.index].live[family].empty() {
				r.away[family].add(f.to.index, f.work)
			}
		}
	}
	return r
}
