package agent

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/node/tail"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// relayTails serves those who tail a tenant, or ask nodes about one. It takes none of the agent's locks.
func (a *agent) relayTails(ctx context.Context) {
	if control, ok := a.control.(tail.Control); ok {
		tail.Relay(ctx, a.Child, control, a.answerers())
	}
}

// answerers has the questions that control may put to the node.
func (a *agent) answerers() tail.Answerers {
	return tail.Answerers{wire.OriginsQuestion: a.originHealth}
}
