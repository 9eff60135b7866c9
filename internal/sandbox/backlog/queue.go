package backlog

import (
	"context"
	"maps"
	"sync"
	"time"
)

// queue holds lines of type L by their owner, a K. It is safe for concurrent use. It has no goroutine and no timer.
type queue[K comparable, L any] struct {
	weigh  weigher[L]
	room   int
	limits [2]Limits
	// ready has a token whenever turns may have become non-empty.
	ready chan struct{}

	mu       sync.Mutex
	accounts map[K]*account[K, L]
	// turns has the accounts with something to take, the next one first.
	turns []*account[K, L]
	held  int
	swept time.Time
}

type account[K comparable, L any] struct {
	owner K
	lanes [2]lane[L]
	// waiting says that it is in turns.
	waiting bool
}

func newQueue[K comparable, L any](room int, limits [2]Limits, weigh weigher[L]) *queue[K, L] {
	return &queue[K, L]{weigh: weigh, room: room, limits: limits, ready: make(chan struct{}, 1), accounts: map[K]*account[K, L]{}}
}

// Allow charges lines of so many bytes together to a tenant's rate, or else counts them
// as dropped. It spares the caller the making of lines that Put would have no use for.
func (b *queue[K, L]) Allow(owner K, kind Kind, lines, size int) (allowed bool) {
	b.change(owner, func(a *account[K, L], now time.Time) {
		if allowed = a.lanes[kind].spend(size, b.limits[kind], now); !allowed {
			a.lanes[kind].drop(lines)
		}
	})
	return allowed
}

// Put adds lines that Allow has passed.
func (b *queue[K, L]) Put(owner K, kind Kind, lines []L) {
	b.change(owner, func(a *account[K, L], _ time.Time) {
		for i := range lines {
			a.lanes[kind].push(&lines[i])
		}
	})
}

// add takes in as much as an owner's rates allow.
func (b *queue[K, L]) add(owner K, lots [2]lot[L]) {
	b.change(owner, func(a *account[K, L], now time.Time) {
		for kind, given := range lots {
			l := &a.lanes[kind]
			l.drop(given.Dropped)
			for i := range given.Lines {
				if size, count := b.weigh(&given.Lines[i]); l.spend(size, b.limits[kind], now) {
					l.push(&given.Lines[i])
				} else {
					l.drop(count)
				}
			}
		}
	})
}

// change lets add put lines or counts in an account, and then restores every bound.
func (b *queue[K, L]) change(owner K, add func(*account[K, L], time.Time)) {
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
func (b *queue[K, L]) account(owner K, now time.Time) *account[K, L] {
	if a := b.accounts[owner]; a != nil {
		return a
	}
	if now.Sub(b.swept) > sweepEvery {
		b.swept = now
		maps.DeleteFunc(b.accounts, func(_ K, a *account[K, L]) bool {
			return !a.waiting && a.lanes[Console].paid.Before(now) && a.lanes[Failure].paid.Before(now)
		})
	}
	if len(b.accounts) < maxAccounts {
		b.accounts[owner] = &account[K, L]{owner: owner, lanes: [2]lane[L]{{weigh: b.weigh}, {weigh: b.weigh}}}
	}
	return b.accounts[owner]
}

// level cuts the largest lanes down to one size. It frees a quarter of the room, so that
// its walk is paid for by many lines.
func (b *queue[K, L]) level() {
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
func (b *queue[K, L]) Await(ctx context.Context) bool {
	for !b.waiting() {
		select {
		case <-b.ready:
		case <-ctx.Done():
			return b.waiting()
		}
	}
	return true
}

// Ready is for a taker that waits for other things too. After a token, it must take all there is.
func (b *queue[K, L]) Ready() <-chan struct{} { return b.ready }

func (b *queue[K, L]) waiting() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.turns) > 0
}

// take passes to give a portion from each owner in turn, until it has size bytes or all there is.
func (b *queue[K, L]) take(size int, give func(K, [2]lot[L])) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for size > 0 && len(b.turns) > 0 {
		a := b.turns[0]
		b.turns[0], b.turns = nil, b.turns[1:]
		before := a.size()
		give(a.owner, [2]lot[L]{a.lanes[Console].take(), a.lanes[Failure].take()})
		taken := before - a.size()
		b.held, size = b.held-taken, size-taken-overhead
		if a.waiting = !a.empty(); a.waiting {
			b.turns = append(b.turns, a)
		}
	}
}

func (a *account[K, L]) size() int { return a.lanes[Console].size + a.lanes[Failure].size }

func (a *account[K, L]) empty() bool {
	return a.size() == 0 && a.lanes[Console].dropped == 0 && a.lanes[Failure].dropped == 0
}
