package agent

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/node/census"
)

// relayTraffic passes on the workers' counts. It takes none of the agent's locks.
func (a *agent) relayTraffic(ctx context.Context) {
	if control, ok := a.control.(census.Control); ok {
		a.census.Run(ctx, a.Child, control)
	}
}
