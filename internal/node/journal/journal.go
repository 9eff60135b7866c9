// Package journal carries what tenants' actions log, and their failures, from the workers
// to the agent and on to control. Failures also go to the node's own log.
//
// A request only adds to a backlog in its worker's memory, with its tenant's secrets
// masked. Other goroutines do all the writing, so an agent, a control or a standard error
// that is dead or stuck costs log lines and nothing else. While no action logs, nothing wakes.
package journal

import (
	"context"
	"log/slog"
	"net"

	"github.com/bulkhead/bulkhead/internal/edge/action"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// workerRoom bounds the bytes that wait in a worker for the agent, and again for the node's log.
const workerRoom = 2 << 20

// Journal is a worker's action.Journal.
type Journal struct {
	// forTenants goes to the agent, and forOperator to the node's log.
	forTenants, forOperator *backlog.Backlog
	folder                  *folder
	writers                 *chute.Crew
}

// Open returns the journal of the worker that child is. It starts nothing yet.
func Open(child *node.Child) *Journal {
	return open(child.Logger, chute.ToAgent(child, ""))
}

func open(logger *slog.Logger, dial func() (net.Conn, error)) *Journal {
	j := &Journal{forTenants: backlog.New(workerRoom, backlog.Standard()), forOperator: backlog.New(workerRoom, operatorLimits())}
	j.folder = &folder{tell: adder(j.forTenants), warn: adder(j.forOperator), runs: map[likeness]*run{}, kinds: map[actionOf]int{}}
	j.writers = chute.NewCrew(
		func(ctx context.Context) { chute.Send(ctx, j.forTenants, dial) },
		func(ctx context.Context) { warn(ctx, j.forOperator, logger) },
	)
	return j
}

func adder(b *backlog.Backlog) func(sandbox.Owner, wire.LogLine) {
	return func(owner sandbox.Owner, line wire.LogLine) {
		b.Add(wire.TenantLog{Tenant: owner.Tenant, Life: owner.Life, Failures: wire.LogLane{Lines: []wire.LogLine{line}}})
	}
}

// Write keeps or drops a run's console lines together, and its failure apart from them.
func (j *Journal) Write(note action.Note) {
	j.writers.Start()
	size := 0
	for _, log := range note.Logs {
		size += backlog.Size(log.Text)
	}
	if size > 0 && j.forTenants.Allow(note.Owner, backlog.Console, len(note.Logs), size) {
		lines := make([]wire.LogLine, len(note.Logs))
		for i, log := range note.Logs {
			lines[i] = lineOf(&note, log.Level, log.Text)
		}
		j.forTenants.Put(note.Owner, backlog.Console, lines)
	}
	if f := note.Failure; f != nil {
		line := lineOf(&note, sandbox.Error, f.Message)
		line.Cause, line.Line, line.Column = f.Cause.String(), f.Line, f.Column
		j.folder.add(note.Owner, line)
	}
}

func lineOf(note *action.Note, level sandbox.Level, text string) wire.LogLine {
	return wire.LogLine{
		Time: note.Time, Action: note.Action, Version: note.Version, Hook: note.Hook.String(), RequestID: note.RequestID,
		Level: level.String(), Text: backlog.Clip(contract.Mask(text, note.Data.Secrets), sandbox.MaxLogLine),
	}
}

// Close passes on what it can within a moment. Later notes are lost.
func (j *Journal) Close() {
	j.folder.close()
	j.writers.Close()
}
