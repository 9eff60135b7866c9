package action

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// A breaker opens at failureLimit costly failures in a row. The pause before a probe
// doubles from firstPause to lastPause.
const (
	failureLimit          = 10
	firstPause, lastPause = time.Second, 30 * time.Second
)

// breaker stops one worker from waiting on a script that keeps failing. The zero value is closed.
type breaker struct {
	// Both change under the lock, and a healthy script's runs only read them.
	open     atomic.Bool
	failures atomic.Int32

	mu      sync.Mutex
	pause   time.Duration
	due     time.Time
	probing bool
}

// change is what a report has done to a breaker.
type change uint8

const (
	unchanged change = iota
	opened
	closed
)

func (b *breaker) isClosed() bool { return !b.open.Load() }

// admit reports whether a run may start, and whether it is the probe. If so, report must follow.
func (b *breaker) admit(now time.Time) (admitted, probe bool) {
	if b.isClosed() {
		return true, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isClosed() {
		return true, false
	}
	if b.probing || now.Before(b.due) {
		return false, false
	}
	b.probing = true
	return true, true
}

// report takes in how a run has ended.
//
// Only what costs a wait or a process counts against a script. A throw or a bad result is
// as quick as a success, and is often a client's doing, who could else switch a guard off.
// A job that found no sandbox says nothing either way, and nor does one that was late: where
// only some requests run away, the rest succeed, but wait behind them.
func (b *breaker) report(cause sandbox.Cause, probe, late bool, now time.Time) change {
	costly := cause.Runaway() || cause == sandbox.Crashed
	if !costly && !probe && b.failures.Load() == 0 {
		return unchanged
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if probe {
		b.probing = false
	}
	switch {
	case cause.Unserved(), cause == sandbox.SwitchedOff:
	case probe && costly:
		b.pause = min(2*b.pause, lastPause)
		b.due = now.Add(b.pause)
	case probe:
		b.open.Store(false)
		return closed
	case !b.isClosed(): // it began before the breaker opened
	case !costly && late:
	case !costly:
		b.failures.Store(0)
	case b.failures.Add(1) >= failureLimit:
		b.failures.Store(0)
		b.open.Store(true)
		b.pause, b.due = firstPause, now.Add(firstPause)
		return opened
	}
	return unchanged
}
