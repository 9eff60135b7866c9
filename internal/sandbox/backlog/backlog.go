// Package backlog holds the log lines of tenants' actions, and the requests that tails have
// selected, between two steps of their way: in a worker, in the agent, and in control.
//
// Adding never waits for the taker. Each tenant has a rate and a size of its own for
// console lines, and others for failures, so neither kind crowds out the other. Tenants
// are taken in turn, and when all of them together hold too much, those that hold most
// lose their oldest lines. What is dropped is counted, and the count travels on. For requests,
// a watch takes the place of a tenant.
package backlog

import (
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Kind is what a line tells of.
type Kind int

// The kinds.
const (
	Console Kind = iota
	Failure
)

// Limits are one tenant's for one kind of line, in the bytes of Size.
type Limits struct {
	PerSecond int
	// Burst is what may come at once, and what may wait.
	Burst int
}

// Standard returns the limits of each kind that hold at every step.
func Standard() [2]Limits {
	return [2]Limits{Console: {64 << 10, 256 << 10}, Failure: {16 << 10, 64 << 10}}
}

const (
	// overhead stands for all of a line but its text.
	overhead = 256
	// maxAccounts bounds the tenants that have lines waiting, or have had them lately.
	maxAccounts = 1 << 16
	sweepEvery  = 10 * time.Second
)

// Size is what a line with this text counts for in every limit.
func Size(text string) int { return len(text) + overhead }

// Clip returns a copy of as much of text as fits in limit bytes, so that a line keeps
// alive no more than it counts for.
func Clip(text string, limit int) string {
	return strings.Clone(sandbox.Cut(strings.ToValidUTF8(text, "\uFFFD"), limit))
}

// Backlog holds actions' lines, by tenant.
type Backlog struct {
	*queue[sandbox.Owner, wire.LogLine]
}

// New returns a backlog that holds up to room bytes in all.
func New(room int, limits [2]Limits) *Backlog {
	return &Backlog{newQueue[sandbox.Owner](room, limits, func(l *wire.LogLine) (int, int) { return Size(l.Text), 1 + l.Repeats })}
}

// Add takes in as much of a log as its tenant's rates allow.
func (b *Backlog) Add(log wire.TenantLog) {
	b.add(sandbox.Owner{Tenant: log.Tenant, Life: log.Life}, [2]lot[wire.LogLine]{lot[wire.LogLine](log.Console), lot[wire.LogLine](log.Failures)})
}

// Take removes a portion from each tenant in turn, until it has size bytes or all there is.
func (b *Backlog) Take(size int) (logs []wire.TenantLog) {
	b.take(size, func(owner sandbox.Owner, lots [2]lot[wire.LogLine]) {
		logs = append(logs, wire.TenantLog{Tenant: owner.Tenant, Life: owner.Life, Console: wire.LogLane(lots[Console]), Failures: wire.LogLane(lots[Failure])})
	})
	return logs
}

// Lose counts as dropped what was taken and could not be passed on.
func (b *Backlog) Lose(logs []wire.TenantLog) {
	for _, log := range logs {
		for _, l := range Lanes(&log) {
			for _, line := range l.Lines {
				l.Dropped += 1 + line.Repeats
			}
			l.Lines = nil
		}
		b.Add(log)
	}
}

// Lanes returns a log's lanes by their Kind.
func Lanes(log *wire.TenantLog) [2]*wire.LogLane {
	return [2]*wire.LogLane{Console: &log.Console, Failure: &log.Failures}
}
