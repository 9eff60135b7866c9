package share

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// sampleEvery is how many requests pass between two looks at the run queue.
	sampleEvery = 512
	// A tenant crowds a worker when it has crowdSize more requests in the run queue
	// than all others, and those take crowdDelay. Counts, unlike times, do not grow
	// on a busy machine.
	crowdSize  = 128
	crowdDelay = 5 * time.Millisecond
	// crowdingLasts is how long its requests then take turns, and how long a
	// neighbour's last request is remembered.
	crowdingLasts = 2 * time.Second
)

// crowd finds a tenant whose cheap requests are so many that its neighbours wait
// behind them. They then wait in a queue of the tenant's own.
type crowd struct {
	sample func()
	// mixed says that since the last sample, a request came that was not last's.
	last     atomic.Pointer[Account]
	mixed    atomic.Bool
	sampling atomic.Bool

	mu      sync.Mutex
	mixedAt board.Time
	// leader is ahead of all others by lead, in a majority vote.
	leader *Account
	lead   int
}

// note hears of each request, and its number.
func (c *crowd) note(a *Account, number int64) {
	if !c.mixed.Load() && c.last.Load() != a {
		c.mixed.Store(true)
	}
	if c.sampling.Load() {
		c.vote(a)
	} else if number%sampleEvery == 0 {
		c.last.Store(a)
		go c.sample()
	}
}

func (c *crowd) vote(a *Account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.leader == a:
		c.lead++
	case c.lead == 0:
		c.leader, c.lead = a, 1
	default:
		c.lead--
	}
}

// sample goes to the back of the run queue, and sees whose requests come before it.
func (l *Ledger) sample() {
	c, began := &l.crowd, board.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mixed.Swap(false) {
		c.mixedAt = began
	}
	if began.Sub(c.mixedAt) > crowdingLasts || c.sampling.Swap(true) {
		return
	}
	c.leader, c.lead = nil, 0
	c.mu.Unlock()
	runtime.Gosched()
	c.mu.Lock()
	c.sampling.Store(false)
	now := board.Now()
	if c.lead >= crowdSize && now.Sub(began) >= crowdDelay {
		c.leader.crowdingUntil.Store(int64(now) + int64(crowdingLasts))
	} else if a := c.last.Load(); int64(now) < a.crowdingUntil.Load() && a.Waiting() >= crowdSize {
		a.crowdingUntil.Store(int64(now) + int64(crowdingLasts))
	}
}
