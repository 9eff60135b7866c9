package worker

import (
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/node"
)

func openDepot(*node.Child) *depot.Depot { return nil }
