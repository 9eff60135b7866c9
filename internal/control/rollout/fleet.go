package rollout

import (
	"fmt"
	"math"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fleet is the nodes at one moment. A stage exists while any node, dead or alive, is in it.
type fleet struct {
	nodes  []store.Node
	stages []int // ascending
	// standby nodes are in no stage, and not among nodes.
	standby []store.Node
}

func newFleet(nodes []store.Node) fleet {
	f := fleet{nodes: make([]store.Node, 0, len(nodes))}
	for i := range nodes {
		if nodes[i].Standby != 0 {
			f.standby = append(f.standby, nodes[i])
		} else {
			f.nodes, f.stages = append(f.nodes, nodes[i]), append(f.stages, nodes[i].Stage)
		}
	}
	slices.Sort(f.stages)
	f.stages = slices.Compact(f.stages)
	return f
}

// find returns a node's place, or nil.
func (f fleet) find(name string) *store.Node {
	for _, nodes := range [...][]store.Node{f.nodes, f.standby} {
		for i := range nodes {
			if nodes[i].Name == name {
				return &nodes[i]
			}
		}
	}
	return nil
}

// Nodes counts those that the pass has read.
func (p *Pass) Nodes() int { return len(p.fleet.nodes) + len(p.fleet.standby) }

func (f fleet) has(stage int) bool { return slices.Contains(f.stages, stage) }

// next returns the first stage after one, if there is any.
func (f fleet) next(after int) (int, bool) {
	if i, _ := slices.BinarySearch(f.stages, after+1); i < len(f.stages) {
		return f.stages[i], true
	}
	return 0, false
}

func (f fleet) isFirst(stage int) bool { return len(f.stages) == 0 || stage <= f.stages[0] }

func (f fleet) count(stage int) (nodes, live int) {
	for i := range f.nodes {
		if f.nodes[i].Stage == stage {
			if nodes++; f.nodes[i].State == wire.NodeLive {
				live++
			}
		}
	}
	return nodes, live
}

// obstacle says why no wave can pass a stage, or returns "".
func (f fleet) obstacle(stage int) string {
	if len(f.stages) == 0 && len(f.standby) > 0 {
		return "only standby nodes have joined, and they take no change first; start a node without --standby"
	}
	if len(f.stages) == 0 || f.stages[0] > stage {
		return "no node has joined; start one with `bulkhead node`"
	}
	for _, s := range f.stages {
		if _, live := f.count(s); live == 0 && s <= stage {
			return fmt.Sprintf("stage %d has no live node; start one, or remove those that are gone with `bulkhead forget NODE`", s)
		}
	}
	return ""
}

// reached returns the position that every live node of a stage, and of the earlier
// ones, has reported.
func (f fleet) reached(stage int) uint64 {
	if f.obstacle(stage) != "" {
		return 0
	}
	position := uint64(math.MaxUint64)
	for i := range f.nodes {
		if n := &f.nodes[i]; n.Stage <= stage && n.State == wire.NodeLive {
			position = min(position, n.Applied)
		}
	}
	return position
}

// holds reports whether some node cannot vouch yet for a release of a tenant.
func (f fleet) holds(tenant string) bool {
	return slices.ContainsFunc(f.nodes, func(n store.Node) bool {
		return n.State != wire.NodeDead && slices.ContainsFunc(n.Holding, func(h wire.Hold) bool { return h.Name == tenant })
	})
}

// backlog returns the most releases that a live node of a stage holds.
func (f fleet) backlog(stage int) (most int) {
	for i := range f.nodes {
		if n := &f.nodes[i]; n.Stage == stage && n.State == wire.NodeLive {
			most = max(most, len(n.Holding))
		}
	}
	return most
}

// whole reports whether every stage has a live node.
func (f fleet) whole() bool { return f.obstacle(math.MaxInt) == "" }
