package nameserver

import (
	"hash/maphash"
	"net/netip"
	"sync/atomic"
	"time"
)

// limiterSlots is how many networks are told apart. Those that meet in a slot share a
// limit, so no number of forged sources can make the limiter forget one.
const limiterSlots = 1 << 16

// Limit bounds the answers that go to one network over UDP, where a source can be forged.
type Limit struct {
	// Rate is by the second, and a second's worth may come at once. Zero is no limit.
	Rate int
	// SparesLoopback exempts this machine's own addresses, which no other can forge.
	SparesLoopback bool
}

// network returns the range of addresses that counts as one source.
func network(source netip.Addr) netip.Prefix {
	bits := 56
	if source.Is4() {
		bits = 24
	}
	prefix, _ := source.Prefix(bits)
	return prefix
}

type limiter struct {
	Limit
	cost  time.Duration
	seed  maphash.Seed
	epoch time.Time
	// paid has, for each slot, the time by which its answers will have been paid for.
	paid []atomic.Int64
}

func newLimiter(limit Limit) *limiter {
	return &limiter{
		Limit: limit, cost: time.Second / time.Duration(max(limit.Rate, 1)),
		seed: maphash.MakeSeed(), epoch: time.Now(), paid: make([]atomic.Int64, limiterSlots),
	}
}

func (l *limiter) now() time.Duration { return time.Since(l.epoch) }

func (l *limiter) allows(source netip.Addr, now time.Duration) bool {
	if l.Rate == 0 || l.SparesLoopback && source.IsLoopback() {
		return true
	}
	slot := &l.paid[maphash.Comparable(l.seed, network(source).Addr().As16())%limiterSlots]
	for {
		before := slot.Load()
		after := max(time.Duration(before), now) + l.cost
		if after > now+time.Second {
			return false
		}
		if slot.CompareAndSwap(before, int64(after)) {
			return true
		}
	}
}
