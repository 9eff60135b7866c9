package worker

import (
	"cmp"

	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/node"
)

func openDepot(child *node.Child) *depot.Depot {
	options := child.DepotOptions()
	if child.Role == node.Cell && child.CellMemory > 0 {
		// With its garbage, the cache must leave a cell most of its cap.
		options.Memory = min(cmp.Or(options.Memory, depot.DefaultMemory), child.CellMemory/8)
	}
	return depot.Open(options)
}
