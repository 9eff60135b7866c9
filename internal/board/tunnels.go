package board

import (
	"hash/crc32"
	"sync/atomic"
)

// Tunnels is what a node's processes share about private origins.
type Tunnels struct {
	// Grants moves when the agent has changed which tokens open tunnels.
	Grants atomic.Uint32
	// Wanted says that the supervisor keeps a hub running.
	Wanted atomic.Bool

	// The hub shows how many tunnels have a connector, how many connectors those are, and
	// how many connections they carry. Listed has the first of them, as a []wire.NodeTunnel.
	Connected, Connectors, Streams atomic.Int64
	Listed                         Letter

	// Opens counts the connections that hubs have been asked for, by TunnelResult.
	Opens [16]atomic.Uint64
	// Admitted and Refused count those who have called as connectors.
	Admitted, Refused atomic.Uint64

	changes [1 << 14]atomic.Uint32
}

// Changes returns the counter that moves when one of a tunnel's connectors comes, or is
// leaving. Tunnels may share one, which costs the others their idle connections.
func (t *Tunnels) Changes(tenant, tunnel string) *atomic.Uint32 {
	return &t.changes[crc32.ChecksumIEEE([]byte(tenant+"/"+tunnel))%uint32(len(t.changes))]
}

// TunnelResult is a hub's answer to a request for a connection. The numbers never change.
type TunnelResult byte

// The results.
const (
	TunnelHTTP1 TunnelResult = iota
	TunnelHTTP2
	TunnelNoConnector
	TunnelOriginDown
	TunnelFull
	TunnelTimeout
)
