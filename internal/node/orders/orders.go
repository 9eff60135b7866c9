package orders

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Runner runs in the agent. It is safe for concurrent use.
type Runner struct{}

// New returns the agent's runner. rebuild translates the whole store again, and
// returns when it has. news is called when there is a result to report.
func New(ctx context.Context, child *node.Child, rebuild func(context.Context) error, news func()) *Runner {
	return &Runner{}
}

// Take is given the orders of every page of the feed. It does not block.
func (r *Runner) Take(orders []wire.Order) {}

// Fill sets the report's Orders and Version.
func (r *Runner) Fill(report *wire.Report) {}
