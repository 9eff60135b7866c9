package inspect

import "github.com/bulkhead/bulkhead/internal/wire"

// otherLayers returns a tenant's shards on the site's other nodes.
func (n *Node) otherLayers(string) []wire.Layer { return nil }
