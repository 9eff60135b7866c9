package worker

import (
	"github.com/bulkhead/bulkhead/internal/edge/purge"
	"github.com/bulkhead/bulkhead/internal/node"
)

func openPurges(*node.Child) *purge.Ledger { return nil }
