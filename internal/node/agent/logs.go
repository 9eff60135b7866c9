package agent

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/node/journal"
)

// relayLogs passes on what tenants' actions log. It takes none of the agent's locks.
func (a *agent) relayLogs(ctx context.Context) {
	if control, ok := a.control.(journal.Control); ok {
		journal.Relay(ctx, a.Child, control)
	}
}
