package share

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Limits are a tenant's, for the node as a whole. Zero is no limit.
type Limits struct {
	RequestsPerSecond, Connections int
	// Memory is in bytes.
	Memory int64
}

// limited is an account's part in its tenant's limits.
type limited struct {
	// limits is nil for most tenants. meter is set before it first is.
	limits atomic.Pointer[Limits]
	meter  *board.Meter
	// counted is how many of the connections here count against the limit.
	counted atomic.Int64
	// exempt is the charge of the others. Those that are being refused must not take
	// the memory limit from those that are served.
	exempt atomic.Int64

	// stating orders what is said on the board, and guards refusals.
	stating sync.Mutex
	// refusals is when the time spent on connections over the limit will have been earned.
	refusals board.Time
}

// SetLimits puts limits in force, or with nil lifts them. They must not change afterwards.
func (a *Account) SetLimits(limits *Limits) {
	if a.limits.Load() == limits || a.ledger.quotas == nil {
		return
	}
	a.stating.Lock()
	defer a.stating.Unlock()
	if a.meter == nil {
		a.meter = a.ledger.quotas.Meter(a.name)
	}
	a.limits.Store(limits)
	a.state(board.Now())
}

func (l *Limits) boundHolding() bool { return l != nil && (l.Connections > 0 || l.Memory > 0) }

// state tells the board what the account holds, and returns what the node does. It needs stating.
func (a *Account) state(now board.Time) board.Held {
	if !a.limits.Load().boundHolding() {
		return a.meter.Hold(board.Held{}, now)
	}
	return a.meter.Hold(board.Held{Connections: int(a.counted.Load()), Memory: max(a.held.bytes()-a.exempt.Load(), 0)}, now)
}

// publish follows each change in what the account holds.
func (a *Account) publish() {
	if a.limits.Load().boundHolding() {
		a.stating.Lock()
		defer a.stating.Unlock()
		a.state(board.Now())
	}
}

// within publishes, and reports whether what the node holds fits. What the dead held
// is taken out only where it might matter.
func (a *Account) within(now board.Time, fits func(board.Held) bool) bool {
	a.stating.Lock()
	defer a.stating.Unlock()
	if fits(a.state(now)) {
		return true
	}
	a.meter.Reap(now)
	return fits(a.state(now))
}

// count makes a connection one of the limited ones, or with -1 undoes that.
func (a *Account) count(c *Connection, change int64) {
	a.counted.Add(change)
	a.exempt.Add(-change * c.charge)
}

// countConnection takes one of the tenant's connections, if it has one left.
func (a *Account) countConnection(c *Connection) bool {
	a.count(c, 1)
	limits := a.limits.Load()
	if !limits.boundHolding() || a.within(board.Now(), func(held board.Held) bool {
		held.Memory += held.Memory / 4 // or idle connections could leave no room for any request
		return (limits.Connections == 0 || held.Connections <= limits.Connections) && limits.fitsMemory(held)
	}) {
		return true
	}
	a.count(c, -1)
	a.publish()
	return false
}

// minMemoryLimit is room for one request, which a tenant has however low its limit.
const minMemoryLimit = secureCharge + requestCharge + StreamCharge

func (l *Limits) fitsMemory(held board.Held) bool {
	return l.Memory == 0 || held.Memory <= max(l.Memory, minMemoryLimit)
}

// memoryGrace is how far past twice its limit a tenant's work can grow once it has begun.
const memoryGrace = 4 << 20

func (a *Account) farOverMemory() bool {
	limits := a.limits.Load()
	return limits != nil && limits.Memory > 0 &&
		!a.within(board.Now(), func(held board.Held) bool { return held.Memory <= 2*limits.Memory+memoryGrace })
}

// Spend takes requests from the tenant's rate, and reports whether it had them.
func (a *Account) Spend(count int, now board.Time) bool {
	limits := a.limits.Load()
	return limits == nil || limits.RequestsPerSecond == 0 || a.meter.Spend(count, limits.RequestsPerSecond, now)
}

// A handshake that serves only to say 429 may have one part in refusalPart of a
// worker's time, and refusalBurst of it at once.
const (
	refusalPart  = 20
	refusalBurst = 500 * time.Millisecond
)

// MayExplain reports whether a connection over the limit is worth a handshake.
func (a *Account) MayExplain() bool {
	a.stating.Lock()
	defer a.stating.Unlock()
	return a.refusals.Sub(board.Now()) < refusalPart*refusalBurst
}

// Explained charges for time that was spent on such a handshake.
func (a *Account) Explained(took time.Duration) {
	a.stating.Lock()
	defer a.stating.Unlock()
	a.refusals = max(a.refusals, board.Now()) + board.Time(refusalPart*min(took, maxCost))
}
