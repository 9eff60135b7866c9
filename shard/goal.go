package shard

import "sort"

// Goal is the most risk of a collision that a layout may have.
type Goal struct {
	Risk Log10
	// Tenants is the number among which any pair counts. With 2, Risk is that of two
	// given tenants.
	Tenants int
}

// MetBy reports whether a layout's risk is at most the goal's.
func (g Goal) MetBy(l Layout) bool {
	const rounding = 1e-10
	return l.LogAnyCollision(g.Tenants) <= g.Risk+rounding
}

// FewestLayers returns the layout that meets the goal with the workers and shard size
// of most, and the fewest layers. It reports false where most itself does not.
func (g Goal) FewestLayers(most Layout) (Layout, bool) {
	return g.lower(&most, &most.Layers, 1)
}

// FewestWorkers is [Goal.FewestLayers] for the workers on each layer.
func (g Goal) FewestWorkers(most Layout) (Layout, bool) {
	return g.lower(&most, &most.Workers, min(most.Size, most.Workers))
}

// lower makes one field of l as small as the goal allows.
func (g Goal) lower(l *Layout, field *int, least int) (Layout, bool) {
	if !g.MetBy(*l) {
		return Layout{}, false
	}
	spare := sort.Search(*field-least, func(i int) bool {
		*field = least + i
		return g.MetBy(*l)
	})
	*field = least + spare
	return *l, true
}

// Smallest returns the layout that meets the goal with the fewest workers in all,
// and then the fewest layers. It has the shard size of most, and no more layers or
// workers on each. It reports false where most itself does not meet the goal.
func (g Goal) Smallest(most Layout) (best Layout, found bool) {
	for layers := 1; layers <= most.Layers && (!found || layers*best.Size < best.Layers*best.Workers); layers++ {
		l, ok := g.FewestWorkers(Layout{Layers: layers, Workers: most.Workers, Size: most.Size})
		if ok && (!found || l.Layers*l.Workers < best.Layers*best.Workers) {
			best, found = l, true
		}
	}
	return best, found
}
