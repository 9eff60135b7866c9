package traffic

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxOrigins is more than one node's answer can hold.
const maxOrigins = 1000

// MergeOrigins makes one list of the nodes' answers, by group, and within that as the nodes have them.
func MergeOrigins(answers map[string]json.RawMessage) wire.OriginList {
	type key struct {
		group, url string
		// repeat tells apart origins of one group and URL.
		repeat int
	}
	merged, places := wire.OriginList{Items: []wire.OriginHealth{}}, map[key]int{}
	for _, node := range slices.Sorted(maps.Keys(answers)) {
		var answer wire.OriginList
		if json.Unmarshal(answers[node], &answer) != nil {
			merged.Silent = append(merged.Silent, node)
			continue
		}
		merged.Partial = merged.Partial || answer.Partial
		repeats := map[key]int{}
		for _, item := range answer.Items {
			k := key{group: item.Group, url: item.URL}
			repeats[k]++
			k.repeat = repeats[k]
			if _, known := places[k]; len(item.Nodes) != 1 || !known && len(places) == maxOrigins {
				merged.Partial = true
				continue
			} else if !known {
				places[k] = len(merged.Items)
				merged.Items = append(merged.Items, wire.OriginHealth{
					Group: item.Group, URL: item.URL, Priority: item.Priority, Weight: item.Weight, States: map[wire.OriginState]int{},
				})
			}
			addView(&merged.Items[places[k]], node, item.Nodes[0])
		}
	}
	slices.SortStableFunc(merged.Items, func(a, b wire.OriginHealth) int { return cmp.Compare(a.Group, b.Group) })
	return merged
}

func addView(origin *wire.OriginHealth, node string, view wire.OriginView) {
	view.Node, view.LastError = node, tally.Clip(view.LastError, 2*tally.MaxError)
	origin.States[view.State]++
	origin.Nodes = append(origin.Nodes, view)
	slices.SortStableFunc(origin.Nodes, func(a, b wire.OriginView) int { return cmp.Compare(a.State.Rank(), b.State.Rank()) })
	origin.Nodes = origin.Nodes[:min(len(origin.Nodes), wire.MaxOriginViews)]
}
