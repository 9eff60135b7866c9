package policy

// judge notes what the site's demand is, and whether it is a flood.
func (s *site) judge(t tick) {
	all := s.atHome() + s.flowing()
	s.usual += (all - s.usual) * t.weight(5)
	estimate, _ := s.demand()
	var part float64
	for _, p := range s.list {
		if p.unnamed {
			part = max(part, p.part)
		} else if p != &s.rest {
			part = max(part, p.demand/estimate)
		}
	}
	s.flooded = part > 0.5 && all > s.capacity && all*(1-part) < s.capacity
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

// excess is the work that a site should lose now. It must be too busy by its readings, by
// what is expected and by its trend, and for long enough to rule out chance.
func (r *realm) excess(t tick, s *site) float64 {
	work := min(s.work, s.expected(), s.heading(2)+s.work*s.noise())
	load, over := work/s.capacity, r.level+min(max((1-r.level)/2, band/3), band)
	if r.level > 1 {
		over = r.level * (1 + 1.5*band) // all fail some requests, and evenness gains little
	}
	if t.since(s.shedAt) < 2*t.ttl && r.level < 1 {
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
