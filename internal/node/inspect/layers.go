package inspect

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

// otherLayers returns a tenant's shards on the site's other nodes, in order of name. A
// node that has never answered has none to show.
func (n *Node) otherLayers(tenant string) (layers []wire.Layer) {
	var peers []wire.Peer
	n.board.Peers.Read(&peers)
	for _, peer := range peers {
		if workers := shard.Pick(peer.Seed, tenant, peer.Workers, peer.ShardSize); workers != nil {
			slices.Sort(workers)
			layers = append(layers, wire.Layer{Node: peer.Name, Workers: workers})
		}
	}
	return layers
}
