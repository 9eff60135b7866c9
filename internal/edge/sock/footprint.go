package sock

import "github.com/bulkhead/bulkhead/internal/edge/meter"

// What a connection is metered as: its own state, for a client's the stack of the
// goroutine that serves it, and the state of TLS.
const (
	connMemory  = 2 << 10
	stackMemory = 6 << 10
	tlsMemory   = 16 << 10
)

// footprint is the memory that goes with a connection until it ends. Its lock guards it.
type footprint struct {
	memory int
	// input is the largest buffer that it has been read into, which TLS would keep.
	input int
	// borrows says that its readers keep none, and meter their own.
	borrows bool
}

func (c *Conn) hold(bytes int) {
	if c.fd >= 0 {
		c.memory += bytes
		meter.Hold(bytes)
	}
}
