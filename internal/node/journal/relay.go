package journal

import (
	"context"
	"net"
	"os"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// agentRoom bounds the bytes that wait in the agent for control.
const agentRoom = 8 << 20

// Control is where the agent sends lines.
type Control interface {
	SendLogs(ctx context.Context, batch wire.LogBatch) error
}

// Relay is the agent's part: it passes the workers' lines to control until ctx ends.
func Relay(ctx context.Context, child *node.Child, control Control) {
	waiting := backlog.New(agentRoom, backlog.Standard())
	desk, err := node.Desk{Seed: child.Seed, PID: os.Getpid()}.Open(func(conn net.Conn) { chute.Receive(ctx, conn, waiting.Add) })
	if err != nil {
		child.Logger.Error("actions' logs cannot leave the node", "error", err)
		return
	}
	defer desk.Close()
	forward(ctx, waiting, child.Name, control)
}

func forward(ctx context.Context, from *backlog.Backlog, name string, control Control) {
	chute.Forward(ctx, from, func(ctx context.Context, id string, logs []wire.TenantLog) error {
		return control.SendLogs(ctx, wire.LogBatch{ID: id, Node: name, Tenants: logs})
	})
}
