package board

import (
	"iter"
	"math"
	"sync/atomic"
	"time"
)

// ProbeLease is how long an origin is probed after a request last wanted it.
const ProbeLease = 5 * time.Minute

const (
	probeSlots = 1 << 15
	// probeWindow is how many slots a key may be in.
	probeWindow = 16
)

// Probes is where workers ask for origins to be probed, and where the agent
// answers. All tenants that would send the same probe share one slot, so an
// origin is probed once for the node.
type Probes struct {
	// Asked moves whenever a slot is taken.
	Asked atomic.Uint64
	keys  [probeSlots]atomic.Uint64
	slots [probeSlots]probeSlot
}

type probeSlot struct {
	// tenant is one whose image describes the probe.
	tenant            sharedName
	wanted            atomic.Int64 // Time
	shortest, longest extreme
	failures          atomic.Uint32
	latency           atomic.Uint32 // microseconds
	probed            atomic.Int64  // Time
}

// extreme is an interval that holds until it is outdone, or unwanted for a lease.
type extreme struct {
	interval atomic.Int64
	wanted   atomic.Int64 // Time
}

func (e *extreme) load() time.Duration { return time.Duration(e.interval.Load()) }

func (e *extreme) offer(interval time.Duration, now Time, outdoes bool) {
	if outdoes || e.load() == 0 || now.Sub(Time(e.wanted.Load())) > ProbeLease {
		e.interval.Store(int64(interval))
		e.wanted.Store(int64(now))
	}
}

// Probe is a handle on one slot. The slot may since have gone to another key, and
// the handle is then no longer Valid. Neither is the zero Probe.
type Probe struct {
	Key  uint64
	key  *atomic.Uint64
	slot *probeSlot
}

// Valid reports whether the slot is still the probe's.
func (p Probe) Valid() bool { return p.key != nil && p.key.Load() == p.Key }

// Want takes or renews the lease on a probe. key is not zero. Where there is no
// room, the result is not Valid.
func (p *Probes) Want(key uint64, tenant *Name, interval time.Duration, now Time) Probe {
	probe, taken := p.find(key)
	if !probe.Valid() {
		return probe
	}
	slot := probe.slot
	slot.tenant.store(tenant)
	slot.wanted.Store(int64(now))
	slot.longest.offer(interval, now, interval >= slot.longest.load())
	slot.shortest.offer(interval, now, interval <= slot.shortest.load())
	if taken {
		p.Asked.Add(1)
	}
	return probe
}

func (p *Probes) at(index, key uint64) Probe {
	return Probe{Key: key, key: &p.keys[index%probeSlots], slot: &p.slots[index%probeSlots]}
}

func (p *Probes) find(key uint64) (probe Probe, taken bool) {
	for i := range uint64(probeWindow) {
		if probe = p.at(key+i, key); probe.Valid() {
			return probe, false
		}
	}
	for i := range uint64(probeWindow) {
		if probe = p.at(key+i, key); probe.key.CompareAndSwap(0, key) || probe.Valid() {
			return probe, true
		}
	}
	return Probe{}, false
}

// All yields the probes that have a slot.
func (p *Probes) All() iter.Seq[Probe] {
	return func(yield func(Probe) bool) {
		for i := range p.keys {
			if key := p.keys[i].Load(); key != 0 && !yield(p.at(uint64(i), key)) {
				return
			}
		}
	}
}

// Tenant names a tenant that wanted the probe lately. Two workers writing at once
// can garble it until the next Want, so the caller checks what it finds.
func (p Probe) Tenant() string { return p.slot.tenant.load().String() }

// Interval is the shortest that is wanted. It is zero for a moment in a new slot.
func (p Probe) Interval() time.Duration { return p.slot.shortest.load() }

// LongestInterval is the longest that is wanted.
func (p Probe) LongestInterval() time.Duration { return p.slot.longest.load() }

// ResetInterval replaces the shortest interval. Tenants that want a shorter one
// say so again with their next Want.
func (p Probe) ResetInterval(interval time.Duration, now Time) {
	p.slot.shortest.offer(interval, now, true)
}

// Wanted is when the lease was last renewed.
func (p Probe) Wanted() Time { return Time(p.slot.wanted.Load()) }

// Probed is when the last probe began, or zero.
func (p Probe) Probed() Time { return Time(p.slot.probed.Load()) }

// Free gives up the slot. Only the agent calls it.
func (p Probe) Free() {
	p.slot.shortest.interval.Store(0)
	p.slot.longest.interval.Store(0)
	p.slot.probed.Store(0)
	p.slot.failures.Store(0)
	p.slot.latency.Store(0)
	p.key.CompareAndSwap(p.Key, 0)
}

// Health is what probes have found.
type Health struct {
	// Failures has a bit for each of the last 32 probes, the latest lowest.
	Failures uint32
	// Latency is smoothed over the probes that passed, and zero before the first.
	Latency time.Duration
	// Forbidden says that the origin has turned a probe away, and passed none since.
	Forbidden bool
}

// forbidden stands in a slot's latency. An earlier release takes it for a very slow origin.
const forbidden = math.MaxUint32

// Forbid notes that the origin has turned the probe away. Only the agent calls it.
func (p Probe) Forbid() { p.slot.latency.Store(forbidden) }

// Record adds one result. Only the agent calls it.
func (p Probe) Record(passed bool, took time.Duration, began Time) {
	failures := p.slot.failures.Load() << 1
	if passed {
		sample := uint32(max(took.Microseconds(), 1))
		if before := p.slot.latency.Load(); before != 0 && sample > before {
			sample = before + (sample-before)/4 // one slow answer is not a slow origin
		}
		p.slot.latency.Store(sample)
	} else {
		failures |= 1
	}
	p.slot.failures.Store(failures)
	p.slot.probed.Store(int64(began))
}

// Health returns the results so far. Those that have gone stale, as when the agent
// is dead, count for nothing: an old failure must not shut an origin out for ever.
func (p Probe) Health(now Time) Health {
	if !p.Valid() || now.Sub(Time(p.slot.probed.Load())) > 2*p.Interval()+30*time.Second {
		return Health{}
	}
	failures, latency := p.slot.failures.Load(), p.slot.latency.Load()
	if latency == forbidden {
		return Health{Failures: failures, Forbidden: true}
	}
	return Health{Failures: failures, Latency: time.Duration(latency) * time.Microsecond}
}
