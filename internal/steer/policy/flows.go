package policy

import "slices"

// A flow is the work of one site's clients that goes to another. One that goes to a dead
// site, or to its own, has yet to be placed.
type flow struct {
	to   *site
	work float64
}

// crumb is the least room that is worth a flow, as a part of the receiver's capacity.
const crumb = 0.01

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
