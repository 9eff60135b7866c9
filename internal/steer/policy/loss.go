package policy

import "slices"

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
