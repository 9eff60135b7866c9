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
	// returned is the work that has lately come back by degrees.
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

func (s *site) judge(t tick) {
	all := s.atHome() + s.flowing()
	s.usual += (all - s.usual) * t.weight(5)
	var part float64
	for _, p := range s.list {
		if p.unnamed {
			part = max(part, p.part)
		} else if estimate, _ := s.demand(); p != &s.rest {
			part = max(part, p.demand/estimate)
		}
	}
	s.flooded = part > 0.5 && all > s.capacity && all*(1-part) < s.capacity
}

// strand leaves to be placed whatever of a lost site's demand has no flow.
func (s *site) strand() {
	if left := s.rest.demand - s.flowing(); left > 0 {
		s.flowTo(s).work += left
	}
}

// release lets each client of a lost site go to its own next nearest, if any of the
// nearest few has room for them all. Otherwise they are to be placed by room.
func (r *realm) release(s *site) {
	var near []*site
	for _, tier := range r.neighbours(s) {
		for _, to := range tier {
			if to.live() && len(near) < 4 && (len(near) == 0 || to.fallback == near[0].fallback) {
				near = append(near, to)
			}
		}
	}
	tight := func(to *site) bool { return to.room(target) < s.rest.demand }
	if len(near) == 0 || len(s.flows) > 0 || slices.ContainsFunc(near, tight) {
		s.strand()
		return
	}
	s.pending.add(-s.rest.demand)
	near[0].pending.add(s.rest.demand)
}

// setLevel finds the load to which sites are filled: the target, or else what all would
// have if work were even. A flood that the fleet cannot carry is left out of that.
func (r *realm) setLevel() {
	var work, capacity, flood, flooded float64
	capped := false
	for _, s := range r.sites {
		for _, f := range s.flows {
			placed := f.to.live() && f.to != s
			if !placed {
				work += f.work
			}
			if s.flooded && (!placed || !f.to.flooded) {
				flood += f.work
			}
		}
		if !s.live() {
			continue
		}
		work, capacity = work+s.expected(), capacity+s.capacity
		if s.flooded {
			flood, flooded, capped = flood+s.expected(), flooded+s.capacity, capped || s.capped
		}
	}
	even := work / capacity
	r.contained = flood > 0 && flooded < capacity && (even > 1.05 || r.contained && (even > 0.95 || capped))
	if r.level = max(even, target); r.contained {
		r.level = max((work-flood)/(capacity-flooded), floodLimit)
	}
}

// limit is the load to which a site's clients may fill other sites.
func (r *realm) limit(s *site) float64 {
	if r.contained && s.flooded {
		return floodLimit
	}
	return r.level
}

// welcome gives a site that has gained capacity as many of its own clients as fit, at once.
func (r *realm) welcome(_ tick, s *site) {
	if s.capacity <= s.had {
		return
	}
	for _, f := range slices.Backward(s.flows) {
		room := s.room(r.level)
		if f.to == s { // it is coming unless it is sent elsewhere
			s.pending.add(f.work)
		}
		if f.work > 0 && room > 0 {
			s.move(f, []flow{{s, min(f.work, room)}})
		}
	}
}

// rehouse places all the work of a site's flows that have nowhere to go.
func (r *realm) rehouse(_ tick, s *site) {
	for _, f := range s.flows {
		if f.to.live() && f.to != s || f.work <= 0 {
			continue
		}
		tiers := r.neighbours(s)
		shares, _ := fill(tiers, f.work, roomUnder(r.limit(s), f.to))
		s.move(f, shares)
		if f.work <= s.ground.capacity*1e-9 {
			continue
		}
		if !r.contained || !s.flooded {
			tiers = [][]*site{slices.Concat(tiers...)}
		}
		shares, _ = fill(tiers, f.work, func(to *site) float64 { return to.capacity * 1e12 })
		s.move(f, shares)
	}
}

// excess is the work that a site should lose now. It must be too busy by its readings, by
// what is expected and by its trend, and for long enough to rule out chance.
func (r *realm) excess(t tick, s *site) float64 {
	work := min(s.work, s.expected(), s.heading(2)+s.work*s.noise())
	load, over := work/s.capacity, r.level+min(max((1-r.level)/2, band/3), band)
	if r.level > 1 {
		over = r.level * (1 + band)
	}
	if t.since(s.shedAt) < 2*t.ttl {
		over = (over + r.level) / 2 // finish the job
	}
	if load <= over || s.calmAt.IsZero() {
		s.calmAt = t.now
	}
	patience := 1.25
	if load < over*(1+2*s.noise()) {
		patience = 3
	}
	if t.since(s.calmAt) < patience {
		return 0
	}
	return work - r.level*s.capacity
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
	if s.returned > 0.05*s.capacity {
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
	eased := func(to *site) float64 {
		if t.since(to.shedAt) < 2*t.ttl {
			return 0
		}
		return min(to.room(limit-slack), max((limit-slack)*to.capacity-max(to.work, to.heading(3)), 0)) * min(t.elapsed/to.slowed(t).ttl, 1) / 3
	}
	pace := returnPace * (s.atHome() + s.flowing()) * min(t.elapsed/t.ttl, 1)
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
				share.to.returned += share.work
			}
			if pace -= placed; placed > 0 && f.work > 0 {
				pace = 0 // the nearer sites have had this step's part of their room
			}
		}
	}
}

// rank is a receiver's tier, once neighbours has been called.
func (s *site) rank(to *site) int {
	if to.index >= len(s.ranks) || !to.live() {
		return 0
	}
	return s.ranks[to.index]
}
