// Package link joins a node to the other nodes of its site.
package link

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/node"
)

// Run serves until ctx ends.
func Run(ctx context.Context, _ *node.Child) error {
	<-ctx.Done()
	return nil
}
