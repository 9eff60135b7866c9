package board

import "sync/atomic"

// Steering is what a node shows to those who send it clients.
type Steering struct {
	// Drained says that the operator wants no clients sent here. Those that come are served.
	Drained atomic.Bool
	// Sounded is the Time of the latest probe by a DNS server.
	Sounded atomic.Int64
}
