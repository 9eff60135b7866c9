package breaker

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// A tenant's circuit opens at failureLimit failures within failureWindow.
	failureLimit  = 5
	failureWindow = 10 * time.Second
	// The pause before a trial doubles from firstPause, maxLevel times at most. It
	// starts again once the circuit has stayed closed for forgiveAfter.
	firstPause   = time.Second
	maxLevel     = 5
	forgiveAfter = time.Minute
	// A probe fails after probeTimeout. No trial begins within leaseTime of one that has not ended.
	probeTimeout = 5 * time.Second
	leaseTime    = probeTimeout + time.Second
	// A tenant's circuit that has been due a trial for lapseAfter closes without one.
	// One that has been closed as long is reported no more, and its slot is free.
	lapseAfter = 10 * time.Minute
	sweepEvery = time.Minute
	// slotWindow is how many slots a tenant may be in.
	slotWindow = 16
)

// state is, from the top: the Time before which no trial begins, how often the pause
// has doubled, and whether the circuit is open.
type state uint64

const (
	openBit   = 1
	levelMask = 7
	flagBits  = 4
)

func newState(due board.Time, level int, open bool) state {
	s := state(due)>>flagBits<<flagBits | state(level)<<1
	if open {
		s |= openBit
	}
	return s
}

func stateOf(c *board.Circuit) state { return state(c.State.Load()) }

func (s state) open() bool      { return s&openBit != 0 }
func (s state) level() int      { return int(s >> 1 & levelMask) }
func (s state) due() board.Time { return board.Time(s >> flagBits << flagBits) }

// lease is the right to one trial, for as long as the circuit has this state.
type lease struct {
	circuit *board.Circuit
	state   state
}

func (l lease) move(next state) bool {
	return l.circuit.State.CompareAndSwap(uint64(l.state), uint64(next))
}

func takeLease(c *board.Circuit, now board.Time) (lease, bool) {
	was := stateOf(c)
	if now < was.due() {
		return lease{}, false
	}
	taken := newState(now+board.Time(leaseTime), was.level(), was.open())
	return lease{c, taken}, lease{c, was}.move(taken)
}

// fail keeps a circuit open for a longer pause, and returns that.
func (l lease) fail(now board.Time) (pause time.Duration, held bool) {
	level := min(l.state.level()+1, maxLevel)
	if pause = firstPause << level; l.move(newState(now+board.Time(pause), level, true)) {
		return pause, true
	}
	return 0, false
}

// countFailure reports whether there have been enough to open the circuit.
func countFailure(c *board.Circuit, now board.Time) bool {
	if since := c.Since.Load(); now.Sub(board.Time(since)) > failureWindow && c.Since.CompareAndSwap(since, int64(now)) {
		c.Failures.Store(0)
	}
	return c.Failures.Add(1) >= failureLimit
}

// open returns the pause before the first trial, or zero if the circuit was open already.
func (b *Breaker) open(c *board.Circuit, tenant *board.Name, cause error) time.Duration {
	now, was, latest := board.Now(), stateOf(c), &c.Outages[0]
	// Last, and also for another's opening, whose process may have died before it could.
	defer b.shared.Gates[b.feature].Store(int64(now) + int64(sweepEvery))
	level := 0
	if time.Since(time.Unix(0, latest.Ended.Load())) < forgiveAfter {
		level = min(was.level()+1, maxLevel)
	}
	if was.open() || !(lease{c, was}).move(newState(now+board.Time(firstPause<<level), level, true)) {
		return 0
	}
	c.Outages[1].Began.Store(0)
	c.Outages[1].Ended.Store(latest.Ended.Load())
	c.Outages[1].Began.Store(latest.Began.Swap(0))
	c.Describe(tenant, cause.Error())
	latest.Ended.Store(0)
	latest.Began.Store(time.Now().UnixNano())
	b.shared.Used.Or(1 << b.feature)
	return firstPause << level
}

// close ends a trial that has passed.
func (b *Breaker) close(trial lease) {
	if now := board.Now(); trial.close(now, time.Now()) {
		b.sweep(now)
	}
}

// close reports whether it has ended an outage.
func (l lease) close(now board.Time, ended time.Time) bool {
	if !l.move(newState(now+board.Time(firstPause), l.state.level(), false)) || !l.state.open() {
		return false
	}
	l.circuit.Failures.Store(0)
	l.circuit.Outages[0].Ended.Store(ended.UnixNano())
	return true
}

// sweep closes the circuits that have lapsed, and the gate if none is left open.
func (b *Breaker) sweep(now board.Time) {
	gate := &b.shared.Gates[b.feature]
	was, next := gate.Load(), int64(0) // first, so that an opening meanwhile is not undone
	if closeLapsed(b.circuits, now) || stateOf(&b.circuits.Node).open() {
		next = int64(now) + int64(sweepEvery)
	}
	gate.CompareAndSwap(was, next)
}

// closeLapsed reports whether any tenant's circuit is still open.
func closeLapsed(circuits *board.Circuits, now board.Time) (anyOpen bool) {
	for i := range circuits.Keys {
		if circuits.Keys[i].Load() == 0 {
			continue
		}
		c := &circuits.Tenants[i]
		if s := stateOf(c); s.open() && (now.Sub(s.due()) < lapseAfter || !(lease{c, s}).close(now, time.Now())) {
			anyOpen = true
		}
	}
	return anyOpen
}

// keyOf is never zero, and is the same in every process and release.
func keyOf(tenant *board.Name) (key uint64) {
	for _, word := range tenant {
		key = (key ^ word) * 0x9e3779b97f4a7c15
		key ^= key >> 32
	}
	return max(key, 1)
}

func (b *Breaker) find(key uint64) *board.Circuit {
	for i := range uint64(slotWindow) {
		if index := (key + i) % board.BreakerSlots; b.circuits.Keys[index].Load() == key {
			return &b.circuits.Tenants[index]
		}
	}
	return nil
}

// slot returns a tenant's circuit, which may be new, or nil where there is no room.
func (b *Breaker) slot(tenant *board.Name, now board.Time) *board.Circuit {
	key := keyOf(tenant)
	if c := b.find(key); c != nil {
		return c
	}
	for i := range uint64(slotWindow) {
		index := (key + i) % board.BreakerSlots
		holder, c := &b.circuits.Keys[index], &b.circuits.Tenants[index]
		if was := holder.Load(); (was == 0 || idle(c, now)) && holder.CompareAndSwap(was, key) {
			c.Since.Store(int64(now))
			c.Failures.Store(0)
			return c
		}
		if holder.Load() == key {
			return c
		}
	}
	return nil
}

func idle(c *board.Circuit, now board.Time) bool {
	return !stateOf(c).open() && now.Sub(board.Time(c.Since.Load())) > failureWindow &&
		time.Since(time.Unix(0, c.Outages[0].Ended.Load())) > lapseAfter
}
