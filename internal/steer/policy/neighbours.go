package policy

import (
	"cmp"
	"slices"
)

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

// rank is a receiver's tier, once neighbours has been called.
func (s *site) rank(to *site) int {
	if to.index >= len(s.ranks) || !to.live() {
		return 0
	}
	return s.ranks[to.index]
}
