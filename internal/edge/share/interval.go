package share

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// After a round of longRound or more, the next waits for guests for up to one part
	// in pausePart of that, and no more than maxPause. No timer is finer than 1 ms.
	longRound = 4 * time.Millisecond
	pausePart = 4
	maxPause  = 5 * time.Millisecond
)

// interval is the time between two rounds. A guest is a request of another tenant's
// that came during the last round or since. If its origin is quick, it is spared
// a second round of waiting. The lock of the turns guards it.
type interval struct {
	rounds uint64
	guests int
	// empty is closed when the last guest leaves, if a round is waiting for that.
	empty chan struct{}
}

// arrive hears of a request that began while pieces wait. It returns what depart
// needs, or zero.
func (t *turns) arrive(a *Account, now board.Time) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a == t.heaviest {
		return 0
	}
	if t.lastRound >= keptAfter {
		t.kept = now
	}
	t.guests++
	return t.rounds + 1
}

func (t *turns) depart(round uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if round != t.rounds+1 {
		return
	}
	if t.guests--; t.guests == 0 && t.empty != nil {
		close(t.empty)
		t.empty = nil
	}
}

// endRound lets the rest of the worker run, and then frees the turn that the round's
// last piece had.
func (t *turns) endRound(era uint64, length time.Duration) {
	sock.Yield()
	sock.Yield() // for what the first set going, and for those that it overtook
	t.mu.Lock()
	defer t.mu.Unlock()
	if length >= longRound && t.guests > 0 && t.empty == nil && len(t.backlog) > 0 && t.backlog[0] == t.heaviest {
		empty := make(chan struct{})
		t.empty = empty
		t.mu.Unlock()
		select {
		case <-empty:
		case <-time.After(min(length/pausePart, maxPause)):
		}
		sock.Yield()
		t.mu.Lock()
		t.empty = nil
	}
	t.rounds, t.guests = t.rounds+1, 0
	if era == t.era {
		t.running--
		t.grant(board.Now())
	}
}
