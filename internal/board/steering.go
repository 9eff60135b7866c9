package board

import (
	"iter"
	"sync/atomic"
)

// Steering is what a node shows to those who send it clients.
type Steering struct {
	// Drained says that the operator wants no clients sent here. Those that come are served.
	Drained atomic.Bool
	// Sounded is the Time of the latest probe by a DNS server.
	Sounded atomic.Int64
	// Readings hold sealed wire.Readings in turn, so that the latest is never being written.
	// Taken counts them, and TakenAt is the Time of the latest.
	Taken    atomic.Uint64
	TakenAt  atomic.Int64
	Readings [2]Letter
}

// recentCalls is how many of a worker's latest requests Callers has.
const recentCalls = 192

// Callers is a sample of whose requests a worker has served.
type Callers struct {
	count atomic.Uint64
	slots [recentCalls]atomic.Uint32
}

// Add records a request of a pulse's tenant.
func (c *Callers) Add(p *Pulse) {
	if p != nil {
		c.slots[c.count.Add(1)%recentCalls].Store(uint32(p.id.Load() % PulseSlots))
	}
}

// Count returns how many requests have been added.
func (c *Callers) Count() uint64 { return c.count.Load() }

// Between yields the tenants of the latest requests between two counts, each with the
// number of requests that it stands for.
func (c *Callers) Between(v *Vitals, from, to uint64) iter.Seq2[Name, float64] {
	return func(yield func(Name, float64) bool) {
		sampled := min(to-from, recentCalls)
		for i := range sampled {
			slot := &v.slots[c.slots[(to-i)%recentCalls].Load()%PulseSlots]
			if !yield(slot.tenant.load(), float64(to-from)/float64(sampled)) {
				return
			}
		}
	}
}
