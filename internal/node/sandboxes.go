package node

import (
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
)

// OpenSandboxes returns the pool of a worker, a cell or the link. fallback may be nil.
func (c *Child) OpenSandboxes(fallback sandbox.Runner) *pool.Pool {
	return pool.New(pool.Options{Fallback: fallback})
}
