package policy

import "slices"

// floor is what a portion keeps while lighter ones have something to give.
func (s *site) floor(p *portion) float64 { return max(min(0.04, 0.05*s.capacity/p.trusted), leastKept) }

// spare is the work that a portion can still send away, if it keeps that share.
func (p *portion) spare(kept float64) float64 { return p.demand * max(1-kept-p.shed, 0) }

// send marks up to that much work to go away, heaviest first, and returns how much.
func (s *site) send(t tick, work float64) (sent float64) {
	for _, last := range []bool{false, true} {
		for _, p := range s.list {
			kept := leastKept
			if !last {
				kept = s.floor(p)
			}
			// A tenant that may prove unnamed is tried once, and the lighter ones wait for the verdict.
			doubtful := p != &s.rest && p.part > 0.25 && !p.unnamed && !p.heard(t) && s.hasStrangers(t)
			if some := min(work-sent, p.spare(kept)); some > 0 && (!doubtful || p.shed <= s.rest.shed) {
				p.shed += some / p.demand
				sent += some
			}
			if doubtful {
				return sent
			}
			if !last && p != &s.rest && s.work < s.earlier && !s.hasStrangers(t) {
				work -= max(p.here-p.trusted*p.kept.shown(), 0) // it is leaving, only late
			}
		}
	}
	return sent
}

// recall brings home that part of what is away, lightest first.
func (s *site) recall(part float64) {
	_, away := s.demand()
	work := part * away
	for _, p := range slices.Backward(s.list) {
		if some := p.demand * p.shed; some <= work || part >= 1 {
			p.shed, work = 0, work-some
		} else {
			p.shed, work = p.shed-work/p.demand, 0
		}
	}
}

// reorder exchanges up to that much of the lightest portion that is away for a far heavier one at home.
func (s *site) reorder(work float64) {
	heavy := slices.IndexFunc(s.list, func(p *portion) bool { return p.spare(s.floor(p)) > 0.01*p.demand })
	if heavy < 0 || s.list[heavy] != &s.rest && s.list[heavy].askedAt.IsZero() {
		return
	}
	for _, light := range slices.Backward(s.list) {
		if p := s.list[heavy]; light.shed*light.demand > 0 && p.weight > 2*light.weight && (light == &s.rest || p.weight > 2*light.trusted) {
			work = min(work, light.shed*light.demand, p.spare(s.floor(p)))
			light.shed, p.shed = max(light.shed-work/light.demand, 0), p.shed+work/p.demand
			return
		}
	}
}
