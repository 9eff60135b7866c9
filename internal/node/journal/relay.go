package journal

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// agentRoom bounds the bytes that wait in the agent for control.
	agentRoom = 8 << 20
	// The agent sends up to about batchSize bytes, and rests for batchGap. With every byte
	// escaped, that is still within wire.MaxLogBatchBytes.
	batchSize = 512 << 10
	batchGap  = 200 * time.Millisecond
	// retryAfter is the rest after a failure.
	retryAfter = time.Second
)

// Control is where the agent sends lines.
type Control interface {
	SendLogs(ctx context.Context, batch wire.LogBatch) error
}

// Relay is the agent's part: it passes the workers' lines to control until ctx ends.
func Relay(ctx context.Context, child *node.Child, control Control) {
	waiting := backlog.New(agentRoom, backlog.Standard())
	desk, err := node.Desk{Seed: child.Seed, PID: os.Getpid()}.Open(func(conn net.Conn) { receive(ctx, conn, waiting) })
	if err != nil {
		child.Logger.Error("actions' logs cannot leave the node", "error", err)
		return
	}
	defer desk.Close()
	forward(ctx, waiting, child.Name, control)
}

// receive reads one worker's lines of JSON, each a []wire.TenantLog. The two may be of different
// releases, so fields are only added. Hanging up when ctx ends has it keep the rest for the next agent.
func receive(ctx context.Context, conn net.Conn, into *backlog.Backlog) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	values := bufio.NewScanner(conn)
	values.Buffer(nil, wire.MaxLogBatchBytes)
	for values.Scan() {
		var logs []wire.TenantLog
		if json.Unmarshal(values.Bytes(), &logs) != nil {
			return
		}
		for _, log := range logs {
			into.Add(log)
		}
	}
}

// forward sends each batch until control has answered, and goes on for a moment after ctx has ended.
func forward(ctx context.Context, from *backlog.Backlog, name string, control Control) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })()
	for sending.Err() == nil && from.Await(ctx) {
		batch := wire.LogBatch{ID: rand.Text(), Node: name, Tenants: from.Take(batchSize)}
		for !wire.Settled(control.SendLogs(sending, batch)) {
			if !pace.Sleep(ctx, retryAfter) {
				return
			}
		}
		pace.Sleep(ctx, batchGap)
	}
}
