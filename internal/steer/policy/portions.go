package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Tenants are told apart from watchFrom load, if they have leastPart of the requests.
	watchFrom, leastPart = 0.5, 0.005
	// maxPortions bounds them, but for room as large again for those with ten times leastPart.
	maxPortions = 2 * wire.MaxHeavy
	// leastKept is what stays home at the last, so that readings still tell how much there is.
	leastKept = 0.002
)

// A portion is the work of a site's own clients for one heavy tenant, or for all the rest.
type portion struct {
	tenant string
	stream int
	// part is its part of the site's requests, and here its work at the site.
	part, here float64
	// demand is its work at home and away. Trusted is that as it was before much was away.
	demand, trusted float64
	// shed is the share that is sent away, and kept the share that readings show at home.
	shed float64
	kept delay
	// weight is its place in the order of shedding.
	weight float64

	// unnamed says that its clients ask for other names than the tenant's. It then counts with the rest.
	unnamed                   bool
	asked                     flag
	bornAt, askedAt, listedAt time.Time
}

// portions are a site's own clients. The list has the rest too, and is heaviest first.
type portions struct {
	rest       portion
	list       []*portion
	strangers  flag
	strangerAt time.Time
	streams    int
}

// pool makes all one portion.
func (s *site) pool(demand, shed float64) {
	s.rest.demand, s.rest.trusted, s.rest.shed = demand, demand, shed
	s.list = append(s.list[:0], &s.rest)
}

// apportion estimates each portion's demand from the site's work.
func (s *site) apportion(t tick) {
	if s.strangers.lower() {
		s.strangerAt = t.now
	}
	if len(s.flows) == 0 && s.work < watchFrom*s.capacity {
		s.pool(s.rest.demand, 0)
	} else {
		s.listHeavy(t)
	}
	own := max(s.work-max(s.imported-max(s.pending.shown(), 0), 0), s.work/10)
	rest := &s.rest
	rest.kept.follow(s.slowed(t), 1-rest.shed, s.smoothing)
	rest.here, rest.weight = own, 0
	for _, p := range s.list {
		if p == rest {
			continue
		}
		p.here = p.part * own
		stuck := s.heed(t, p)
		p.here -= stuck
		rest.here -= p.here
		rest.weight = max(rest.weight, stuck/max(rest.kept.shown(), 0.1))
		s.estimate(t, p)
		p.weight = p.demand
	}
	s.estimate(t, rest)
	slices.SortStableFunc(s.list, func(a, b *portion) int { return cmp.Compare(b.weight, a.weight) })
}

// heard reports whether this server has lately been asked for the tenant by name.
func (p *portion) heard(t tick) bool { return t.since(p.askedAt) < 12*t.ttl }

// hasStrangers reports whether the site's clients ask for names that are not of a listed tenant.
func (s *site) hasStrangers(t tick) bool { return t.since(s.strangerAt) < 4*t.ttl }

// heed follows a tenant's questions, and returns its work that answers for its name do not move.
func (s *site) heed(t tick, p *portion) (stuck float64) {
	if p.asked.lower() {
		p.askedAt = t.now
	}
	heard := p.heard(t)
	if heard && p.unnamed {
		p.demand = p.here / max(p.kept.shown(), 0.1)
	}
	p.unnamed = !heard && (p.unnamed || t.since(p.bornAt) > t.ttl+1 && s.hasStrangers(t))
	if p.unnamed {
		if p.shed > s.rest.shed {
			s.pending = delay{} // what was sent by name is not going
		}
		p.shed, p.kept = s.rest.shed, s.rest.kept
		return p.here
	}
	if !heard {
		p.kept = s.rest.kept
		return 0
	}
	p.kept.follow(s.slowed(t), 1-p.shed, s.smoothing)
	if p.shed < 0.75 || !s.hasStrangers(t) {
		return 0
	}
	return max(p.here-1.5*p.trusted*p.kept.shown(), 0)
}

// estimate infers a portion's demand from what is at home. The less that is, the less it tells.
func (s *site) estimate(t tick, p *portion) {
	kept, before := p.kept.shown(), p.demand
	if trust := 2.5 * kept; trust >= 1 || s.smoothing == 1 && trust > 0.25 {
		p.demand = p.here / kept
	} else if kept > leastKept/2 {
		p.demand += (p.here/kept - p.demand) * trust * trust * min(t.elapsed/readingAge, 1)
	}
	// A saturated site's readings give only a lower bound, and so do those of a portion that is leaving.
	if p.shed > 0 && (s.capped || kept > 1.2*(1-p.shed)) {
		p.demand = max(p.demand, before*(1-t.weight(60*t.ttl)))
	}
	if p.demand = max(p.demand, s.ground.capacity*1e-5); p.unnamed {
		p.demand = 0
	}
	if kept > 0.9 || s.smoothing == 1 || p.trusted == 0 {
		p.trusted = p.demand
	}
}

// listHeavy brings the list, and each tenant's part, up to the readings.
func (s *site) listHeavy(t tick) {
	rates, all, cut := map[string]float64{}, 0.0, false
	for i := range s.meters {
		if r := &s.meters[i].reading; s.fresh(t, i) && len(r.Heavy) > 0 {
			all, cut = all+r.Rate, cut || len(r.Heavy) >= wire.MaxHeavy
			for _, heavy := range r.Heavy {
				rates[heavy.Tenant] += min(sane(heavy.Rate), r.Rate)
			}
		}
	}
	if all == 0 {
		return
	}
	s.list = slices.DeleteFunc(s.list, func(p *portion) bool {
		if p == &s.rest {
			return false
		}
		rate, listed := rates[p.tenant]
		delete(rates, p.tenant)
		part := rate / all
		if part >= leastPart {
			p.listedAt = t.now
		}
		if !listed && cut && s.work > 0 { // it has only dropped out of sight
			part = min(p.demand*p.kept.shown()/s.work, 1.0/wire.MaxHeavy)
		}
		p.part += (part - p.part) * s.smoothing
		return t.since(p.listedAt) > 2*t.ttl && p.shed <= s.rest.shed
	})
	var news []wire.TenantRate
	for tenant, rate := range rates {
		if rate >= leastPart*all {
			news = append(news, wire.TenantRate{Tenant: tenant, Rate: rate})
		}
	}
	slices.SortFunc(news, func(a, b wire.TenantRate) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Tenant, b.Tenant))
	})
	for _, heavy := range news {
		if part := heavy.Rate / all; len(s.list) <= maxPortions || part >= 10*leastPart && len(s.list) <= 2*maxPortions {
			s.streams++
			s.list = append(s.list, &portion{
				tenant: heavy.Tenant, stream: s.streams, part: part, demand: part * s.rest.demand,
				shed: s.rest.shed, kept: s.rest.kept, bornAt: t.now, listedAt: t.now,
			})
		}
	}
}

// demand returns the work of the site's own clients, and how much of it is sent away.
func (s *site) demand() (all, away float64) {
	for _, p := range s.list {
		all, away = all+p.demand, away+p.demand*p.shed
	}
	return all, away
}

func (s *site) shedShare() float64 {
	if all, away := s.demand(); away > 0 {
		return away / all
	}
	return 0
}
