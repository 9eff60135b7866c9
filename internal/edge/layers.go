package edge

import (
	"strconv"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// securePort returns the TLS port of the node whose plain port a client has named, or
// else the default one. A forwarded connection's client has named another node's.
func (c *call) securePort(named []byte) uint16 {
	names := func(port uint16) bool { return string(named) == strconv.Itoa(int(port)) }
	if names(c.server.HTTPPort) {
		return c.server.HTTPSPort
	}
	if c.peer.Forwarded && len(named) > 0 && c.server.Board != nil {
		var peers []wire.PeerPorts
		c.server.Board.Peers.Read(&peers)
		for _, peer := range peers {
			if peer.HTTPPort != 0 && names(peer.HTTPPort) {
				return peer.HTTPSPort
			}
		}
	}
	return 443
}
