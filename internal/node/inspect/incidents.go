package inspect

import (
	"github.com/bulkhead/bulkhead/internal/node/incidents"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Incidents implements wire.LocalNode.
func (n *Node) Incidents() []wire.Incident { return incidents.NewReader(n.board, n.config.Name).Read() }
