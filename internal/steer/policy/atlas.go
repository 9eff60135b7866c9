package policy

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// An atlas is what follows from the fleet alone, for the ordinary nodes or for the standby
// ones. It never changes. Sites are known by their index in it, and arrays of two are by family.
type atlas struct {
	sites     []ground
	ranges    [2]ranges
	countries map[string][]int
	locate    func(netip.Addr) (Place, bool)
	// own is the name of the server's site, and here where that is, if known.
	own  string
	here *point
	// homes has the sites that have clients while all is well.
	homes    [2]choice
	everyone [2]pool
}

// siteKey tells sites apart: one whose nodes are in both rings counts as two.
type siteKey struct {
	name              string
	fallback, standby bool
}

// ground is the part of a site that the fleet states.
type ground struct {
	siteKey
	nodes     []member
	capacity  float64
	point     *point
	prefixes  []netip.Prefix
	countries []string
	families  [2]bool
}

// member is a node. Its capacity is in requests a second.
type member struct {
	name              string
	addresses         []netip.Addr
	capacity          float64
	declared, drained bool
}

func newAtlas(options Options, nodes []wire.FleetNode, standby bool) *atlas {
	a := &atlas{locate: options.Locate, own: options.Site, countries: map[string][]int{}}
	perCore := capacityPerCore(nodes)
	index := map[siteKey]int{}
	var everyone weights
	for i := range nodes {
		node := &nodes[i]
		if a.own != "" && node.Site == a.own && node.Location != nil {
			a.here = new(pointAt(*node.Location))
		}
		m := newMember(node, perCore)
		if (node.Standby > 0) != standby || len(m.addresses) == 0 {
			continue
		}
		key := siteKey{node.Site, node.Ring == wire.RingFallback, standby}
		if _, known := index[key]; !known {
			index[key] = len(a.sites)
			a.sites = append(a.sites, ground{siteKey: key})
		}
		a.sites[index[key]].add(node, m)
		for _, address := range m.addresses {
			everyone.of(address)[address] = 1
		}
	}
	slices.SortStableFunc(a.sites, func(x, y ground) int { return cmp.Compare(x.name, y.name) })
	a.everyone = everyone.pools(len(a.sites))
	a.indexClaims()
	for family := range a.homes {
		a.homes[family] = a.choose(func(site int) bool { return a.sites[site].families[family] })
	}
	return a
}

// capacityPerCore is what a core counts for on a node that declares no capacity. Where none
// does, only the ratios between nodes matter.
func capacityPerCore(nodes []wire.FleetNode) float64 {
	var capacity, cores float64
	for i := range nodes {
		if node := &nodes[i]; node.Capacity > 0 {
			capacity, cores = capacity+float64(node.Capacity), cores+coresOf(node)
		}
	}
	if cores == 0 {
		return 1000
	}
	return capacity / cores
}

func coresOf(node *wire.FleetNode) float64 { return cmp.Or(sane(node.Cores), 1) }

// sane makes a number from a node fit for arithmetic.
func sane(x float64) float64 {
	if x > 1e-9 {
		return min(x, 1e9)
	}
	return 0
}

func newMember(node *wire.FleetNode, perCore float64) member {
	m := member{name: node.Name, capacity: float64(node.Capacity), declared: node.Capacity > 0, drained: node.Drained}
	if !m.declared {
		m.capacity = coresOf(node) * perCore
	}
	for _, address := range node.Addresses() {
		m.addresses = append(m.addresses, address.Unmap())
	}
	return m
}

func (g *ground) add(node *wire.FleetNode, m member) {
	g.nodes = append(g.nodes, m)
	g.capacity += m.capacity
	for _, address := range m.addresses {
		g.families[familyOf(address)] = true
	}
	if g.point == nil && node.Location != nil {
		g.point = new(pointAt(*node.Location))
	}
	for _, served := range node.Serves {
		if prefix, err := netip.ParsePrefix(served); err == nil {
			g.prefixes = append(g.prefixes, prefix.Masked())
		} else {
			g.countries = append(g.countries, strings.ToUpper(served))
		}
	}
}

func (a *atlas) indexClaims() {
	served := [2]map[netip.Prefix][]int{{}, {}}
	for site := range a.sites {
		g := &a.sites[site]
		slices.SortFunc(g.prefixes, netip.Prefix.Compare)
		slices.Sort(g.countries)
		g.prefixes, g.countries = slices.Compact(g.prefixes), slices.Compact(g.countries)
		for _, prefix := range g.prefixes {
			family := familyOf(prefix.Addr())
			served[family][prefix] = append(served[family][prefix], site)
		}
		for _, country := range g.countries {
			a.countries[country] = append(a.countries[country], site)
		}
	}
	a.ranges = [2]ranges{newRanges(served[0]), newRanges(served[1])}
}
