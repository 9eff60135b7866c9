package board

import (
	"hash/fnv"
	"math"
	"sync/atomic"
	"time"
)

const (
	// PulseSlots is how many loads of a tenant the board remembers. Past that, those
	// that have ended or been idle longest give way.
	PulseSlots = 1 << 16
	// pulseWindow is how many slots a load looks at before it takes an idle one.
	pulseWindow = 32
	// PulseSamples is how many of its latest requests a pulse describes.
	PulseSamples = 16
	// changingHands is the ID of a slot that is being written.
	changingHands = math.MaxUint64
)

// Vitals is the evidence by which a node judges its tenants' releases. Slots are
// handed out in order, so a quiet node touches few of its pages.
type Vitals struct {
	Exits    Exits
	Handling Handling

	issued atomic.Uint64
	// ids is apart from slots, so that a search touches few pages.
	ids   [PulseSlots]atomic.Uint64
	slots [PulseSlots]pulseSlot
}

type pulseSlot struct {
	tenant               sharedName
	release              atomic.Uint64
	pid, worker          atomic.Int32
	loaded, ended, first atomic.Int64 // Time
	requests, errors     atomic.Uint64
	fastest              atomic.Uint32 // in latencyUnits, plus one
	flags                atomic.Uint32
	samples              [PulseSamples]atomic.Uint64
}

// The bits of pulseSlot.flags.
const (
	unloadable = 1 << iota
	reloadAsked
)

// ReleaseKey stands for a release's name on the board.
type ReleaseKey uint64

// KeyOf returns the key of a release.
func KeyOf(release string) ReleaseKey {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(release)) // never fails
	return ReleaseKey(hash.Sum64())
}

// Stay is one release of a tenant in one worker process.
type Stay struct {
	Tenant      Name
	Release     ReleaseKey
	Worker, PID int
	Loaded      Time
}

// PulseID names a pulse for as long as the board remembers it. It is never zero.
type PulseID uint64

// Pulse counts the requests of one Stay. A nil Pulse ignores all calls.
type Pulse struct {
	vitals *Vitals
	stay   Stay
	id     atomic.Uint64
	ended  atomic.Bool
}

// Begin records a stay, until End.
func (v *Vitals) Begin(stay Stay) *Pulse {
	p := &Pulse{vitals: v, stay: stay}
	p.id.Store(v.take(&stay))
	return p
}

func (v *Vitals) take(stay *Stay) uint64 {
	for {
		id := v.choose()
		held, slot := &v.ids[id%PulseSlots], &v.slots[id%PulseSlots]
		if was := held.Load(); was == changingHands || !held.CompareAndSwap(was, changingHands) {
			continue
		}
		slot.tenant.store(&stay.Tenant)
		slot.release.Store(uint64(stay.Release))
		slot.pid.Store(int32(stay.PID))
		slot.worker.Store(int32(stay.Worker))
		slot.loaded.Store(int64(stay.Loaded))
		slot.ended.Store(0)
		slot.first.Store(0)
		slot.requests.Store(0)
		slot.errors.Store(0)
		slot.fastest.Store(0)
		slot.flags.Store(0)
		for i := range slot.samples {
			slot.samples[i].Store(0)
		}
		held.Store(id)
		return id
	}
}

// choose returns an ID for the next slot that is free, or else for an idle one.
func (v *Vitals) choose() (idlest uint64) {
	since := Time(math.MaxInt64)
	for range pulseWindow {
		id := v.issued.Add(1)
		slot := &v.slots[id%PulseSlots]
		if slot.loaded.Load() == 0 || slot.ended.Load() != 0 {
			return id
		}
		if last := slot.lastUsed(); last < since {
			idlest, since = id, last
		}
	}
	return idlest
}

func (s *pulseSlot) lastUsed() Time {
	return unpack(s.samples[s.requests.Load()%PulseSamples].Load(), Time(s.loaded.Load())).At
}

// slot returns an ID's slot, or nil if that has gone to another.
func (v *Vitals) slot(id uint64) *pulseSlot {
	if id == 0 || v.ids[id%PulseSlots].Load() != id {
		return nil
	}
	return &v.slots[id%PulseSlots]
}

func (p *Pulse) slot() *pulseSlot {
	if p == nil {
		return nil
	}
	return p.vitals.slot(p.id.Load())
}

// End records that the worker has released the tenant. Requests that are still in
// flight are counted yet.
func (p *Pulse) End() {
	if p == nil {
		return
	}
	p.ended.Store(true)
	if slot := p.slot(); slot != nil {
		slot.ended.Store(int64(Now()))
	}
}

// Fail ends a stay whose image is sound, and yet could not be loaded.
func (p *Pulse) Fail() {
	if slot := p.slot(); slot != nil {
		slot.flags.Or(unloadable)
	}
	p.End()
}

// ReloadAsked reports whether AskReload has been called for the stay.
func (p *Pulse) ReloadAsked() bool {
	slot := p.slot()
	return slot != nil && slot.flags.Load()&reloadAsked != 0
}

// AskReload has a worker load the same image afresh when its generation next moves.
func (v *Vitals) AskReload(id PulseID) {
	if slot := v.slot(uint64(id)); slot != nil {
		slot.flags.Or(reloadAsked)
	}
}

// Count records one finished request.
func (p *Pulse) Count(sample Sample) {
	slot := p.slot()
	if slot == nil {
		if p == nil || p.ended.Load() {
			return
		}
		id := p.vitals.take(&p.stay)
		p.id.Store(id)
		slot = &p.vitals.slots[id%PulseSlots]
	}
	number := slot.requests.Add(1)
	slot.samples[number%PulseSamples].Store(sample.pack(p.stay.Loaded))
	if number == 1 {
		slot.first.Store(int64(sample.At))
	}
	if sample.Failed {
		slot.errors.Add(1)
	} else if units, best := uint32(sample.units())+1, slot.fastest.Load(); best == 0 || units < best {
		slot.fastest.Store(units)
	}
}

// Sample is one finished request. The board keeps At to a millisecond, and Latency
// to an eighth of one, up to a minute.
type Sample struct {
	At Time
	// Latency is the wait for the head of an origin's response.
	Latency time.Duration
	// Route is the index of its route, or OtherRoute.
	Route  uint8
	Failed bool
}

// OtherRoute stands for no route, and for every one whose index is as large.
const OtherRoute = math.MaxUint8

// A packed sample is, from the top: its time since the load, latency, route and failure.
// It is never zero.
const (
	latencyUnit  = 125 * time.Microsecond
	latencyShift = 9
	latencyMask  = 1<<19 - 1
	timeShift    = 28
	timeMask     = 1<<36 - 1
)

func (s Sample) units() uint64 { return uint64(min(max(s.Latency/latencyUnit, 0), latencyMask)) }

func (s Sample) pack(loaded Time) uint64 {
	word := uint64(min(max(s.At.Sub(loaded).Milliseconds(), 0)+1, timeMask))<<timeShift | s.units()<<latencyShift | uint64(s.Route)<<1
	if s.Failed {
		word |= 1
	}
	return word
}

func unpack(word uint64, loaded Time) Sample {
	return Sample{
		At:      loaded + Time(word>>timeShift)*Time(time.Millisecond),
		Latency: time.Duration(word>>latencyShift&latencyMask) * latencyUnit,
		Route:   uint8(word >> 1), Failed: word&1 != 0,
	}
}
