// Package backlog holds the log lines of tenants' actions between two steps of their way:
// in a worker, in the agent, and in control.
//
// Adding never waits for the taker. Each tenant has a rate and a size of its own for
// console lines, and others for failures, so neither kind crowds out the other. Tenants
// are taken in turn, and when all of them together hold too much, those that hold most
// lose their oldest lines. What is dropped is counted, and the count travels on.
package backlog

import (
	"context"
	"maps"
	"strings"
	"sync"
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

// Backlog is safe for concurrent use. It has no goroutine and no timer.
type Backlog struct {
	room   int
	limits [2]Limits
	// ready has a token whenever turns may have become non-empty.
	ready chan struct{}

	mu       sync.Mutex
	accounts map[sandbox.Owner]*account
	// turns has the accounts with something to take, the next one first.
	turns []*account
	held  int
	swept time.Time
}

type account struct {
	owner sandbox.Owner
	lanes [2]lane
	// waiting says that it is in turns.
	waiting bool
}

// New returns a backlog that holds up to room bytes in all.
func New(room int, limits [2]Limits) *Backlog {
	return &Backlog{room: room, limits: limits, ready: make(chan struct{}, 1), accounts: map[sandbox.Owner]*account{}}
}

// Allow charges lines of so many bytes together to a tenant's rate, or else counts them
// as dropped. It spares the caller the making of lines that Put would have no use for.
func (b *Backlog) Allow(owner sandbox.Owner, kind Kind, lines, size int) (allowed bool) {
	b.change(owner, func(a *account, now time.Time) {
		if allowed = a.lanes[kind].spend(size, b.limits[kind], now); !allowed {
			a.lanes[kind].drop(lines)
		}
	})
	return allowed
}

// Put adds lines that Allow has passed.
func (b *Backlog) Put(owner sandbox.Owner, kind Kind, lines []wire.LogLine) {
	b.change(owner, func(a *account, _ time.Time) {
		for _, line := range lines {
			a.lanes[kind].push(line)
		}
	})
}

// Add takes in as much of a log as its tenant's rates allow.
func (b *Backlog) Add(log wire.TenantLog) {
	b.change(sandbox.Owner{Tenant: log.Tenant, Life: log.Life}, func(a *account, now time.Time) {
		for kind, given := range Lanes(&log) {
			l := &a.lanes[kind]
			l.drop(given.Dropped)
			for _, line := range given.Lines {
				if l.spend(Size(line.Text), b.limits[kind], now) {
					l.push(line)
				} else {
					l.drop(1 + line.Repeats)
				}
			}
		}
	})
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

// change lets add put lines or counts in an account, and then restores every bound.
func (b *Backlog) change(owner sandbox.Owner, add func(*account, time.Time)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	a := b.account(owner, now)
	if a == nil {
		return
	}
	b.held -= a.size()
	add(a, now)
	for kind := range a.lanes {
		a.lanes[kind].trim(b.limits[kind].Burst)
	}
	b.held += a.size()
	if !a.waiting && !a.empty() {
		a.waiting, b.turns = true, append(b.turns, a)
		select {
		case b.ready <- struct{}{}:
		default:
		}
	}
	if b.held > b.room {
		b.level()
	}
}

// account returns nil where there are too many.
func (b *Backlog) account(owner sandbox.Owner, now time.Time) *account {
	if a := b.accounts[owner]; a != nil {
		return a
	}
	if now.Sub(b.swept) > sweepEvery {
		b.swept = now
		maps.DeleteFunc(b.accounts, func(_ sandbox.Owner, a *account) bool {
			return !a.waiting && a.lanes[Console].paid.Before(now) && a.lanes[Failure].paid.Before(now)
		})
	}
	if len(b.accounts) < maxAccounts {
		b.accounts[owner] = &account{owner: owner}
	}
	return b.accounts[owner]
}

// level cuts the largest lanes down to one size. It frees a quarter of the room, so that
// its walk is paid for by many lines.
func (b *Backlog) level() {
	for size := max(b.limits[Console].Burst, b.limits[Failure].Burst); b.held > b.room/4*3; size = size * 3 / 4 {
		for _, a := range b.turns {
			b.held -= a.size()
			a.lanes[Console].trim(size)
			a.lanes[Failure].trim(size)
			b.held += a.size()
		}
	}
}

// Await reports whether there is something to take. It waits for that until ctx ends.
// One goroutine calls it.
func (b *Backlog) Await(ctx context.Context) bool {
	for !b.waiting() {
		select {
		case <-b.ready:
		case <-ctx.Done():
			return b.waiting()
		}
	}
	return true
}

func (b *Backlog) waiting() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.turns) > 0
}

// Take removes a portion from each tenant in turn, until it has size bytes or all there is.
func (b *Backlog) Take(size int) (logs []wire.TenantLog) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for size > 0 && len(b.turns) > 0 {
		a := b.turns[0]
		b.turns[0], b.turns = nil, b.turns[1:]
		before := a.size()
		logs = append(logs, wire.TenantLog{
			Tenant: a.owner.Tenant, Life: a.owner.Life, Console: a.lanes[Console].take(), Failures: a.lanes[Failure].take(),
		})
		taken := before - a.size()
		b.held, size = b.held-taken, size-taken-overhead
		if a.waiting = !a.empty(); a.waiting {
			b.turns = append(b.turns, a)
		}
	}
	return logs
}

func (a *account) size() int { return a.lanes[Console].size + a.lanes[Failure].size }

func (a *account) empty() bool {
	return a.size() == 0 && a.lanes[Console].dropped == 0 && a.lanes[Failure].dropped == 0
}
