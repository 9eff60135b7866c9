package share

import (
	"container/heap"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Kind is a kind of work. The costliest is shed first.
type Kind uint8

// The kinds.
const (
	FullHandshake Kind = iota
	// NewConnection is a resumed handshake, or a connection's first request.
	NewConnection
	LaterRequest
	// Sequel continues work that has had a turn. It goes first, and is never shed.
	Sequel
)

// shedAfter is, for each kind, how far behind a tenant must be for that to be shed.
var shedAfter = [Sequel]time.Duration{2 * time.Second, 3 * time.Second, 4 * time.Second}

// MaxWaiting bounds the pieces that one tenant has waiting for a turn.
const MaxWaiting = 16384

// waiter is a piece of work that waits for its turn.
type waiter struct {
	next  *waiter
	since board.Time
	// granted carries the era of the turn.
	granted chan uint64
}

var waiters = sync.Pool{New: func() any { return &waiter{granted: make(chan uint64, 1)} }}

// line is waiters in the order that they came.
type line struct{ first, last *waiter }

func (l *line) push(w *waiter) {
	if l.first == nil {
		l.first = w
	} else {
		l.last.next = w
	}
	l.last = w
}

func (l *line) pop() *waiter {
	w := l.first
	l.first, w.next = w.next, nil
	return w
}

// queue is an account's part in the turns, whose lock guards it.
type queue struct {
	lines [Sequel + 1]line
	// last is the kind that had the latest turn, but for sequels.
	last    Kind
	waiting int
	// index is its place in the backlog, while waiting is not zero.
	index int
	// served is the time that it has been given, on a scale where no tenant that
	// starts to wait is behind the last to be served.
	served time.Duration
	// recent is what it was given lately, and halves each second from recentAt on.
	recent   time.Duration
	recentAt board.Time
}

func (q *queue) recently(now board.Time) time.Duration {
	if seconds := now.Sub(q.recentAt) / time.Second; seconds > 0 {
		q.recent, q.recentAt = q.recent>>min(seconds, 63), now
	}
	return q.recent
}

// behind returns how long its oldest piece has waited.
func (q *queue) behind(now board.Time) (longest time.Duration) {
	for _, l := range q.lines {
		if l.first != nil {
			longest = max(longest, now.Sub(l.first.since))
		}
	}
	return longest
}

// Waiting returns how many pieces of the tenant's wait for a turn.
func (a *Account) Waiting() int {
	a.ledger.turns.mu.Lock()
	defer a.ledger.turns.mu.Unlock()
	return a.waiting
}

// backlog is a heap of the accounts that have waiters, the least served first.
type backlog []*Account

func (b *backlog) Len() int           { return len(*b) }
func (b *backlog) Less(i, j int) bool { return (*b)[i].served < (*b)[j].served }

func (b *backlog) Swap(i, j int) {
	all := *b
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (b *backlog) Push(item any) {
	a, _ := item.(*Account)
	a.index, *b = len(*b), append(*b, a)
}

func (b *backlog) Pop() any {
	all := *b
	a := all[len(all)-1]
	all[len(all)-1], *b = nil, all[:len(all)-1]
	return a
}

func (b *backlog) add(a *Account, w *waiter, kind Kind) {
	a.lines[kind].push(w)
	if a.waiting++; a.waiting == 1 {
		heap.Push(b, a)
	}
}

// next removes the waiter whose turn it is. A tenant's kinds of work take turns too.
func (b *backlog) next() (*Account, *waiter) {
	a := (*b)[0]
	if a.waiting--; a.waiting == 0 {
		heap.Pop(b)
	}
	if a.lines[Sequel].first != nil {
		return a, a.lines[Sequel].pop()
	}
	for {
		if a.last = (a.last + 1) % Sequel; a.lines[a.last].first != nil {
			return a, a.lines[a.last].pop()
		}
	}
}

func (b *backlog) charge(a *Account, cost time.Duration) {
	if a.served += cost; a.waiting > 0 {
		heap.Fix(b, a.index)
	}
}
