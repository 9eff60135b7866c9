package share

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// A piece is charged its time on the clock, within these bounds.
	minCost, maxCost = 25 * time.Microsecond, 100 * time.Millisecond
	// roundLength is how much work is done in turns before all else has its chance.
	roundLength = time.Millisecond
	// A tenant that has had under lightUse lately need not wait for the end of a piece
	// that has run for longRound, which Go interrupts anyway. One at a time may do so.
	lightUse = 100 * time.Millisecond
	// lease is how long others wait for pieces that do not end.
	lease = 250 * time.Millisecond
	// A tenant has been kept waiting if that lasted keptAfter, and that is remembered for keptFor.
	keptAfter = 50 * time.Millisecond
	keptFor   = time.Second
)

// turns lets as many pieces of costly work run as there are threads.
//
// On one thread a piece ends before the next asks, so a lock would never be
// contended. The turn is therefore kept after each round, while the rest of the
// worker runs and the next pieces line up.
type turns struct {
	// crowded says that pieces are waiting.
	crowded atomic.Bool

	mu               sync.Mutex
	running, threads int
	backlog          backlog
	// era counts the times that running pieces have lost their lease.
	era   uint64
	watch *time.Timer
	// moved is when a piece last began or ended, and begun when one last began in its turn.
	moved, begun board.Time
	// served is that piece's account's.
	served time.Duration
	// spent is the work of this round, and lastRound that of the one before.
	spent, lastRound time.Duration
	// heaviest has had most lately, and kept is when another was last kept waiting.
	heaviest *Account
	kept     board.Time
	interval
}

// Turn is the right to do one piece of work. The zero Turn is none.
type Turn struct {
	// Waited is how long it took to get.
	Waited  time.Duration
	account *Account
	began   board.Time
	era     uint64
}

// Take waits for a turn. It reports false where the work is shed instead.
func (a *Account) Take(kind Kind) (Turn, bool) {
	t, now := &a.ledger.turns, board.Now()
	t.mu.Lock()
	if a.waiting == 0 {
		a.served = max(a.served, t.served) + a.settle()
	}
	if t.running >= t.threads {
		t.threads = runtime.GOMAXPROCS(0)
	}
	if t.running < t.threads && len(t.backlog) == 0 {
		defer t.mu.Unlock()
		if now.Sub(t.moved) > roundLength {
			t.spent = 0
		}
		t.begin(a, now)
		return Turn{account: a, began: now, era: t.era}, true
	}
	if t.running == t.threads && now.Sub(t.begun) > longRound && a.waiting == 0 && a != t.heaviest && a.recently(now) < lightUse {
		defer t.mu.Unlock()
		t.running++
		return Turn{account: a, began: now, era: t.era}, true
	}
	if t.sheds(a, kind, now) {
		t.mu.Unlock()
		return Turn{}, false
	}
	w, _ := waiters.Get().(*waiter)
	defer waiters.Put(w)
	w.since = now
	if t.backlog.add(a, w, kind); !t.crowded.Swap(true) {
		t.watchLease()
	}
	t.mu.Unlock()
	era := <-w.granted
	began := board.Now()
	return Turn{Waited: began.Sub(now), account: a, began: began, era: era}, true
}

func (t *turns) begin(a *Account, now board.Time) {
	t.running, t.moved, t.begun, t.served = t.running+1, now, now, max(t.served, a.served)
}

func (t *turns) sheds(a *Account, kind Kind, now board.Time) bool {
	return kind != Sequel && (a.waiting >= MaxWaiting || a == t.heaviest && now.Sub(t.kept) < keptFor && a.behind(now) > shedAfter[kind])
}

// Held reports whether this is a turn that has not ended.
func (turn *Turn) Held() bool { return turn.account != nil }

// End gives the turn back, if it is one, and returns how long it lasted.
func (turn *Turn) End() time.Duration {
	if turn.account == nil {
		return 0
	}
	return turn.EndAfter(0)
}

// EndAfter is End for a turn that also pays for work which was done before it.
func (turn *Turn) EndAfter(earlier time.Duration) time.Duration {
	a, now := turn.account, board.Now()
	t, cost := &a.ledger.turns, min(max(now.Sub(turn.began)+earlier, minCost), maxCost)
	turn.account = nil
	t.mu.Lock()
	defer t.mu.Unlock()
	t.backlog.charge(a, cost+a.settle())
	if a.recent = a.recently(now) + cost; t.heaviest == nil || a.recent > t.heaviest.recently(now) {
		t.heaviest = a
	}
	if turn.era != t.era {
		return cost
	}
	t.moved = now
	if t.spent += cost; t.spent < roundLength {
		t.running--
		t.grant(now)
	} else {
		t.lastRound, t.spent = t.spent, 0
		go t.endRound(t.era, t.lastRound)
	}
	return cost
}

// grant gives out the turns that are free.
func (t *turns) grant(now board.Time) {
	for t.running < t.threads && len(t.backlog) > 0 {
		a, w := t.backlog.next()
		if a != t.heaviest && now.Sub(w.since) > keptAfter {
			t.kept = now
		}
		t.begin(a, now)
		w.granted <- t.era
	}
	if len(t.backlog) == 0 && t.crowded.Load() {
		t.crowded.Store(false)
		t.watch.Stop()
	}
}

func (t *turns) watchLease() {
	if t.watch == nil {
		t.watch = time.AfterFunc(lease, t.checkLease)
	} else {
		t.watch.Reset(lease)
	}
}

func (t *turns) checkLease() {
	now := board.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.backlog) == 0 {
		return
	}
	if t.watchLease(); now.Sub(t.moved) >= lease {
		t.era, t.running = t.era+1, 0
		t.grant(now)
	}
}
