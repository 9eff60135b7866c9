package policy

import (
	"slices"
	"time"
)

// The shield moves work between sites by small corrections. Each is booked as pending at
// both ends until readings can show it, so that nothing is corrected twice. Servers need
// not agree: each corrects what the readings show to be left.
const (
	// target is the load to which a site sheds, and to which others are filled.
	target = 0.75
	// A site sheds when it is band above that, and takes work back when it is slack below.
	band, slack = 0.12, 0.05
	// returnPace is the part of a site's demand that may come back in a TTL.
	returnPace = 0.15
	// floodLimit is the load to which others are filled while a flood is more than the fleet can carry.
	floodLimit = 0.8
)

// shedding is where a site's clients are sent.
type shedding struct {
	portions
	flows []*flow
	// imported is the work of other sites' flows to this one.
	imported float64
	// tiers is kept by neighbours, and ranks has each site's tier.
	tiers [][]*site
	ranks []int

	// usual is the demand of the last several seconds, which a site's dying does not taint.
	usual float64
	// returned is how much has lately come back by degrees, as a part of the capacity or of a smaller demand.
	returned float64
	// had is the capacity at the last step.
	had float64
	// flooded says that it would have room but for one tenant.
	flooded                bool
	calmAt, shedAt, lostAt time.Time
}

func (r *realm) shield(t tick) {
	var lost []*site
	for _, s := range r.sites {
		if s.assess(t) {
			lost = append(lost, s)
		}
	}
	for _, s := range r.sites {
		s.imported = 0
	}
	for _, s := range r.sites {
		for _, f := range s.flows {
			f.to.imported += f.work
		}
	}
	for _, s := range lost {
		r.release(s)
	}
	if slices.ContainsFunc(r.sites, (*site).live) {
		r.setLevel()
		// Each phase is done for all sites before the next, so that a site's own clients have first call on its room.
		for _, phase := range []func(tick, *site){r.welcome, r.rehouse, r.relieve, r.restore} {
			for _, s := range r.sites {
				phase(t, s)
			}
		}
	}
	for _, s := range r.sites {
		s.tidy()
		s.had, s.returned = s.capacity, s.returned*(1-t.weight(12*t.ttl))
	}
}

// assess updates the estimates of a site's demand, and reports whether it has just been lost.
func (s *site) assess(t tick) (lost bool) {
	switch {
	case s.live() && s.had == 0 && !s.lostAt.IsZero():
		s.strand()
		s.lostAt = time.Time{}
	case s.live():
		s.apportion(t)
		s.rescale()
		s.judge(t)
	case s.had > 0 && (!s.readAt.IsZero() || len(s.flows) > 0):
		s.pool(max(s.atHome()+s.flowing(), s.usual), 1)
		s.lostAt = t.now
		return true
	default:
		s.rest.kept.follow(t, 1-s.rest.shed, s.smoothing)
		s.rescale()
	}
	return false
}

func (s *site) atHome() float64 {
	all, away := s.demand()
	return all - away
}

// relieve takes the excess off a site: other sites' clients first, and then its own.
func (r *realm) relieve(t tick, s *site) {
	if !s.live() {
		return
	}
	excess := r.excess(t, s)
	if excess <= 0 {
		return
	}
	if s.returned > 0.05 {
		s.relapses++
	}
	s.shedAt, s.calmAt, s.returned = t.now, t.now, 0
	if s.imported > 0 {
		excess -= r.evict(t, s, min(excess/s.imported, 1))
	}
	if excess <= crumb*s.capacity {
		return
	}
	shares, placed := fill(r.neighbours(s), excess, roomUnder(r.limit(s), s))
	sent := s.send(t, placed)
	for _, share := range shares {
		s.arrive(s, flow{share.to, share.work * sent / placed})
	}
}

// evict moves on that part of each flow to a site, as far as there is room, and returns how much work that is.
func (r *realm) evict(t tick, host *site, part float64) (moved float64) {
	for _, s := range r.sites {
		at := slices.IndexFunc(s.flows, func(f *flow) bool { return f.to == host && f.work > 0 })
		if at < 0 || s == host {
			continue
		}
		f := s.flows[at]
		work := f.work * part
		if s.capped && s.live() {
			s.inflate(1 + part/2) // more came than its readings could tell of
		}
		if !s.live() && t.since(s.lostAt) > forgetAfter {
			work = min(work, f.work/2) // its demand may have changed since it was read
		}
		shares, placed := fill(r.neighbours(s), work, roomUnder(r.limit(s), host))
		if r.contained && s.flooded && s.live() && placed < work {
			shares, placed = append(shares, flow{s, work - placed}), work
		}
		s.move(f, shares)
		moved += placed
	}
	return moved
}

// restore moves a site's flows nearer, or home: slowly, but at once to a site that has gained capacity.
func (r *realm) restore(t tick, s *site) {
	if len(s.flows) == 0 {
		return
	}
	tiers, limit := r.neighbours(s), r.limit(s)
	gained := func(to *site) float64 {
		if to.capacity <= to.had {
			return 0
		}
		return roomUnder(limit, nil)(to)
	}
	below := limit - slack - max(limit-1, 0)/2
	eased := func(to *site) float64 {
		if t.since(to.shedAt) < 2*t.ttl {
			return 0
		}
		return min(to.room(below), max(below*to.capacity-max(to.work, to.heading(3)), 0)) * min(t.elapsed/to.slowed(t).ttl, 1) / 3
	}
	demand := s.atHome() + s.flowing()
	pace := returnPace * demand * min(t.elapsed/s.slowed(t).ttl, 1)
	if s.live() && t.since(s.shedAt) > t.ttl {
		s.reorder(pace)
	}
	slices.SortStableFunc(s.flows, func(a, b *flow) int { return s.rank(a.to) - s.rank(b.to) })
	for _, f := range slices.Backward(s.flows) {
		if f.work <= 0 {
			continue
		}
		nearer := tiers[:s.rank(f.to)]
		shares, _ := fill(nearer, f.work, gained)
		s.move(f, shares)
		if pace > 0 {
			shares, placed := fill(nearer, min(f.work, pace), eased)
			s.move(f, shares)
			for _, share := range shares {
				share.to.returned += share.work / min(demand, share.to.capacity)
			}
			if pace -= placed; placed > 0 && f.work > 0 {
				pace = 0 // the nearer sites have had this step's part of their room
			}
		}
	}
}
