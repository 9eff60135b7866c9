package board

import (
	"sync/atomic"
	"time"
)

const (
	// QuotaSlots is how many tenants with limits a node counts at once.
	QuotaSlots = 32_000
	// quotaWindow is how many slots a key may be in.
	quotaWindow = 32
	// QuotaHolders is how many processes may hold connections of one such tenant.
	QuotaHolders = 31
	// Burst is how much of a rate can be used at once.
	Burst = time.Second
)

// Quotas is what the tenants that have limits use of them, over all seats. A slot
// that holds nothing and owes nothing goes to the next tenant that needs it.
type Quotas struct {
	keys  [QuotaSlots]atomic.Uint64
	slots [QuotaSlots]quotaSlot
}

type quotaSlot struct {
	// repaid is the Time at which the requests so far will have been earned.
	repaid atomic.Int64
	// used has a bit for each of holders that has ever been taken.
	used    atomic.Uint64
	holders [QuotaHolders]quotaHolder
}

// quotaHolder is one process's part of a slot. The process states what it holds
// rather than add to a total, so all of that goes when the process does.
type quotaHolder struct {
	// owner is the process, shifted by tagBits, over the low bits of the tenant's key.
	// One that is left behind when the slot changes tenant therefore counts for nobody.
	owner atomic.Uint64
	// held is KiB in the high half, and connections in the low.
	held atomic.Uint64
}

const (
	tagBits = 24
	tagMask = 1<<tagBits - 1
)

// quotaPlace is a handle on a slot, which may since have gone to another key.
type quotaPlace struct {
	key *atomic.Uint64
	*quotaSlot
	// privateUntil is set where the table had no room, and the slot is the process's own.
	privateUntil Time
}

func (q *Quotas) at(key uint64, step int) quotaPlace {
	index := (key%QuotaSlots + uint64(step)) % QuotaSlots
	return quotaPlace{key: &q.keys[index], quotaSlot: &q.slots[index]}
}

// find returns the slot of a key, which is not zero, and takes one if it has none.
func (q *Quotas) find(key uint64, now Time) (quotaPlace, bool) {
	if place, found := q.first(key); found {
		return place, true
	}
	// Empty slots first, then idle ones, then those that only the dead hold.
	for pass := range 3 {
		for step := range quotaWindow {
			place := q.at(key, step)
			old := place.key.Load()
			if pass == 2 {
				place.reap(now)
			}
			if old != key && (old == 0 || pass > 0 && place.idle(old, now)) && place.key.CompareAndSwap(old, key) {
				place.repaid.Store(int64(now)) // which fails a swap that the last tenant has in hand
			}
			if place.key.Load() == key {
				return q.first(key)
			}
		}
	}
	return quotaPlace{}, false
}

// first returns a key's first slot. Two processes can take one each at the same time,
// so it frees any other, whose users then move.
func (q *Quotas) first(key uint64) (first quotaPlace, found bool) {
	for step := range quotaWindow {
		switch place := q.at(key, step); {
		case place.key.Load() != key:
		case found:
			place.key.CompareAndSwap(key, 0)
		default:
			first, found = place, true
		}
	}
	return first, found
}

func (s *quotaSlot) idle(key uint64, now Time) bool {
	return Time(s.repaid.Load()) < now && s.total(key) == 0
}

// total sums what the holders of a key hold.
func (s *quotaSlot) total(key uint64) (held uint64) {
	for i, used := 0, s.used.Load(); used != 0; i, used = i+1, used>>1 {
		if owner := s.holders[i].owner.Load(); owner != 0 && owner&tagMask == key&tagMask {
			held += s.holders[i].held.Load()
		}
	}
	return held
}

// join returns a holder for this process, or nil where all are taken.
func (s *quotaSlot) join(key uint64) *quotaHolder {
	for i := range s.holders {
		if holder := &s.holders[i]; holder.owner.Load() == 0 && holder.owner.CompareAndSwap(0, ownIdentity()<<tagBits|key&tagMask) {
			s.used.Or(1 << i)
			return holder
		}
	}
	return nil
}

func (h *quotaHolder) leave() {
	h.held.Store(0)
	h.owner.Store(0)
}

// reap frees the holders whose processes have ended.
func (s *quotaSlot) reap(now Time) {
	for i := range s.holders {
		holder := &s.holders[i]
		// It is made this process's first, so that a second reaper cannot empty its next owner's.
		if owner := holder.owner.Load(); owner != 0 && !lives(owner>>tagBits, now) && holder.owner.CompareAndSwap(owner, ownIdentity()<<tagBits) {
			holder.leave()
		}
	}
}
