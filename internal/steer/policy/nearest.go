package policy

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// A point is on the unit sphere.
type point struct{ x, y, z float64 }

func pointAt(l wire.Location) point {
	z, radius := math.Sincos(l.Latitude * math.Pi / 180)
	y, x := math.Sincos(l.Longitude * math.Pi / 180)
	return point{x * radius, y * radius, z}
}

// nowhere is the distance to or from what has no location.
const nowhere = 5

// distance is the square of the chord, which orders points as the way over the surface does.
func (p *point) distance(q *point) float64 {
	if p == nil || q == nil {
		return nowhere
	}
	x, y, z := p.x-q.x, p.y-q.y, p.z-q.z
	return x*x + y*y + z*z
}

// An asker is a question that is being answered.
type asker struct {
	name    []byte
	address netip.Addr
	family  int
	names   *names
	dice    *Dice
	// scope is how many bits of the address have mattered so far.
	scope int
	// lots counts those drawn, so that a second does not follow from the first.
	lots   uint64
	looked bool
	place  Place
}

func (a *asker) narrow(bits int) { a.scope = max(a.scope, bits) }

// subnetBits is the length of the prefix whose clients stay together.
func (a *asker) subnetBits() int {
	if a.address.Is4() {
		return 24
	}
	return 48
}

// lot is the subnet's own roll, the same on every server.
func (a *asker) lot() float64 {
	length := a.subnetBits()
	a.narrow(length)
	a.lots++
	return float64(mix(bitsOf(a.address).high>>(64-length)|a.lots<<length)>>11) / (1 << 53)
}

func (a *asker) find(locate func(netip.Addr) (Place, bool)) *Place {
	if !a.looked && locate != nil {
		place, found := locate(a.address)
		if found {
			a.place = place
		} else if place.Bits == 0 {
			place.Bits = a.subnetBits()
		}
		a.looked = true
		a.narrow(place.Bits)
	}
	return &a.place
}

// A choice is some sites of one ring, arranged for finding the nearest.
type choice struct {
	lottery
	has []bool
	// own is the server's site, or -1.
	own int
	// spots has the places of those with a location, from south to north.
	spots []spot
}

type spot struct {
	point
	sites []int
}

// choose returns the primary ring's sites that pass the test, or else the fallback ring's.
func (a *atlas) choose(test func(site int) bool) choice {
	c := choice{has: make([]bool, len(a.sites)), own: -1}
	spots := map[point][]int{}
	for _, fallback := range []bool{false, true} {
		for site := range a.sites {
			g := &a.sites[site]
			if g.fallback != fallback || !test(site) {
				continue
			}
			c.add(site, g.capacity)
			c.has[site] = true
			if a.own != "" && g.name == a.own {
				c.own = site
			}
			if g.point != nil {
				spots[*g.point] = append(spots[*g.point], site)
			}
		}
		if !c.empty() {
			break
		}
	}
	for at, sites := range spots {
		c.spots = append(c.spots, spot{at, sites})
	}
	slices.SortFunc(c.spots, func(p, q spot) int { return cmp.Or(cmp.Compare(p.z, q.z), p.sites[0]-q.sites[0]) })
	return c
}

// closest searches north and south until latitude alone rules out the rest.
func (c *choice) closest(to *point) []int {
	start, end := 0, len(c.spots)-1
	for start < end {
		if middle := (start + end) / 2; c.spots[middle].z < to.z {
			start = middle + 1
		} else {
			end = middle
		}
	}
	best, least := start, to.distance(&c.spots[start].point)
	for step := -1; step <= 1; step += 2 {
		for i := start + step; i >= 0 && i < len(c.spots); i += step {
			at := &c.spots[i].point
			if z := at.z - to.z; z*z >= least {
				break
			}
			if d := to.distance(at); d < least {
				best, least = i, d
			}
		}
	}
	return c.spots[best].sites
}

// nearest returns the site of a choice that is nearest to the asker. Near, if not nil,
// stands for the location of an asker that has none.
func (a *atlas) nearest(who *asker, c *choice, near *point) int {
	if len(c.items) == 1 {
		return c.items[0]
	}
	claimed, scope := a.ranges[familyOf(who.address)].find(bitsOf(who.address))
	who.narrow(scope)
	for ; claimed != nil; claimed = claimed.wider {
		if site := a.among(who, c, claimed.sites, near); site >= 0 {
			return site
		}
	}
	if len(a.countries) > 0 {
		if site := a.among(who, c, a.countries[who.find(a.locate).Country], near); site >= 0 {
			return site
		}
	}
	if len(c.spots) > 0 {
		if from, known := a.position(who, c, near); known {
			return a.among(who, c, c.closest(&from), near)
		}
	}
	if c.own >= 0 {
		return c.own
	}
	return c.draw(who.lot())
}

// position returns the best guess of where the asker is.
func (a *atlas) position(who *asker, c *choice, near *point) (point, bool) {
	switch place := who.find(a.locate); {
	case place.Located:
		return pointAt(place.Location), true
	case near != nil:
		return *near, true
	case a.here != nil && c.own < 0:
		return *a.here, true
	}
	return point{}, false
}

// among returns the nearest of those sites that the choice has, or -1.
func (a *atlas) among(who *asker, c *choice, sites []int, near *point) int {
	best, count := -1, 0
	for _, site := range sites {
		if c.has[site] {
			best, count = site, count+1
		}
	}
	if count < 2 {
		return best
	}
	var from *point
	if at, known := a.position(who, c, near); known {
		from = &at
	}
	least, capacity := math.Inf(1), 0.0
	for _, site := range sites {
		switch d := from.distance(a.sites[site].point); {
		case !c.has[site]:
		case d < least:
			best, count, least, capacity = site, 1, d, a.sites[site].capacity
		case d == least:
			count, capacity = count+1, capacity+a.sites[site].capacity
		}
	}
	tied := func(site int) bool { return c.has[site] && from.distance(a.sites[site].point) == least }
	if count == 1 {
		return best
	}
	if slices.Contains(sites, c.own) && tied(c.own) {
		return c.own
	}
	capacity *= who.lot()
	for _, site := range sites {
		if tied(site) {
			if capacity -= a.sites[site].capacity; capacity < 0 {
				return site
			}
		}
	}
	return best
}
