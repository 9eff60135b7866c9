package board

import "sync/atomic"

// Tunnels is what a node's processes share about private origins.
type Tunnels struct {
	// Grants moves when the agent has changed which tokens open tunnels.
	Grants atomic.Uint32
}
