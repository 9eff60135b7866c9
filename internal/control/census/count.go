package census

import (
	"math"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

// group is a count, with the first few names.
type group struct {
	count  int
	sample []string
}

func (g *group) add(name string) {
	g.count++
	if n := len(g.sample); n < wire.CensusSample || name < g.sample[n-1] {
		at, _ := slices.BinarySearch(g.sample, name)
		// The copy lets go of the page of names that name is cut from.
		g.sample = slices.Insert(g.sample, at, strings.Clone(name))[:min(n+1, wire.CensusSample)]
	}
}

// scaled returns the group as it would be among all tenants, given how many were counted.
func (g *group) scaled(counted, tenants int) wire.CensusGroup {
	out := wire.CensusGroup{Count: g.count, Sample: slices.Clone(g.sample), Estimated: counted < tenants}
	if out.Estimated && counted > 0 {
		out.Count = int(math.Round(float64(g.count) * float64(tenants) / float64(counted)))
	}
	return out
}

// count is a census under way. Shards do not depend on the order of names, so the tenants
// that come first are a fair sample of all.
type count struct {
	Question
	// chosen marks the question's workers on each layer.
	chosen [][]bool
	// budget is how many more workers may be drawn to sort tenants fully.
	budget int
	// seen tenants have been tried for all, and the first sorted of them for every group.
	seen, sorted          int
	all, some, part, none group
	whole, partly         []group
}

func newCount(q Question, budget int) *count {
	c := &count{Question: q, budget: budget, whole: make([]group, len(q.Layers)), partly: make([]group, len(q.Layers))}
	for _, layer := range q.Layers {
		chosen := make([]bool, layer.Workers)
		for _, worker := range layer.Chosen {
			chosen[worker] = true
		}
		c.chosen = append(c.chosen, chosen)
	}
	return c
}

// overlap returns how many of a tenant's workers on a layer are chosen, and how many it has.
func (c *count) overlap(layer int, name string) (shared, size int) {
	l := &c.Layers[layer]
	workers := shard.Pick(l.Seed, name, l.Workers, l.ShardSize)
	for _, worker := range workers {
		if c.chosen[layer][worker] {
			shared++
		}
	}
	return shared, len(workers)
}

func (c *count) add(name string) {
	if name == c.Except {
		return
	}
	if c.seen++; c.budget > 0 {
		c.sort(name)
		return
	}
	// Nearly every tenant drops out on the first layer, so this stays exact however many there are.
	for layer := range c.Layers {
		if shared, size := c.overlap(layer, name); shared < size {
			return
		}
	}
	c.all.add(name)
}

func (c *count) sort(name string) {
	c.sorted++
	wholes, touches := 0, false
	for layer := range c.Layers {
		shared, size := c.overlap(layer, name)
		if c.budget -= size; shared == size {
			wholes++
			c.whole[layer].add(name)
		} else if shared > 0 {
			touches = true
			c.partly[layer].add(name)
		}
	}
	switch {
	case wholes == len(c.Layers):
		c.all.add(name)
	case wholes > 0:
		c.some.add(name)
	case touches:
		c.part.add(name)
	default:
		c.none.add(name)
	}
}

// result returns the figures so far, for a store with that many tenants besides Except.
func (c *count) result(tenants int) wire.Census {
	out := wire.Census{
		Tenants: tenants, All: c.all.scaled(c.seen, tenants), Some: c.some.scaled(c.sorted, tenants),
		Part: c.part.scaled(c.sorted, tenants), None: c.none.scaled(c.sorted, tenants), Layers: []wire.CensusLayer{},
	}
	for i, layer := range c.Layers {
		out.Layers = append(out.Layers, wire.CensusLayer{
			Node: layer.Node, Workers: layer.Chosen, Whole: c.whole[i].scaled(c.sorted, tenants), Part: c.partly[i].scaled(c.sorted, tenants),
		})
	}
	return out
}
