package board

import (
	"iter"
	"time"
)

// Reading is a copy of one pulse.
type Reading struct {
	Stay
	ID PulseID
	// Ended is zero until the worker releases the tenant, which a dead one never does.
	Ended Time
	// First and Last are the times of its requests, and zero with none.
	First, Last      Time
	Requests, Errors uint64
	// Fastest is the least latency of a request that did not fail.
	Fastest    time.Duration
	Unloadable bool
}

// Pulses yields every pulse that the board remembers, with the index of its slot.
func (v *Vitals) Pulses() iter.Seq2[int, PulseID] {
	return func(yield func(int, PulseID) bool) {
		for i := range int(min(v.issued.Load()+1, PulseSlots)) {
			if id := v.ids[i].Load(); id != 0 && id != changingHands && !yield(i, PulseID(id)) {
				return
			}
		}
	}
}

// Read returns a pulse, if the board still has it.
func (v *Vitals) Read(id PulseID) (Reading, bool) {
	slot := v.slot(uint64(id))
	if slot == nil {
		return Reading{}, false
	}
	r := Reading{
		Stay: Stay{
			Tenant: slot.tenant.load(), Release: ReleaseKey(slot.release.Load()),
			Worker: int(slot.worker.Load()), PID: int(slot.pid.Load()), Loaded: Time(slot.loaded.Load()),
		},
		ID: id, Ended: Time(slot.ended.Load()), First: Time(slot.first.Load()),
		Requests: slot.requests.Load(), Errors: slot.errors.Load(),
		Fastest:    time.Duration(max(slot.fastest.Load(), 1)-1) * latencyUnit,
		Unloadable: slot.flags.Load()&unloadable != 0,
	}
	if r.Requests > 0 {
		r.Last = slot.lastUsed()
	}
	return r, v.slot(uint64(id)) != nil
}

// AppendSamples appends those of a pulse's latest requests that came after its
// first seen ones, oldest first. It also returns how many it has had in all.
func (v *Vitals) AppendSamples(samples []Sample, id PulseID, seen uint64) ([]Sample, uint64) {
	slot := v.slot(uint64(id))
	if slot == nil {
		return samples, seen
	}
	count, loaded, before := slot.requests.Load(), Time(slot.loaded.Load()), len(samples)
	for number := max(seen, count-min(count, PulseSamples)) + 1; number <= count; number++ {
		if word := slot.samples[number%PulseSamples].Load(); word != 0 {
			samples = append(samples, unpack(word, loaded))
		}
	}
	if v.slot(uint64(id)) == nil {
		return samples[:before], seen
	}
	return samples, count
}
