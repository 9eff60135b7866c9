package worker

import (
	"github.com/bulkhead/bulkhead/internal/edge/purge"
	"github.com/bulkhead/bulkhead/internal/node"
)

func openPurges(child *node.Child) *purge.Ledger { return purge.Open(child.Data, &child.Board.Purges) }
