package board

import (
	"crypto/sha256"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"
)

// Meter is one process's handle on one tenant's quota. It is safe for concurrent
// use. While the table has no room for the tenant, it counts this process alone.
type Meter struct {
	quotas *Quotas
	key    uint64
	place  atomic.Pointer[quotaPlace]

	mu     sync.Mutex
	holder *quotaHolder // nil while the process holds nothing, or the slot has no room
	held   uint64
}

// Held is what a tenant holds.
type Held struct {
	Connections int
	// Memory is in bytes, and is counted in whole KiB.
	Memory int64
}

// Meter returns a tenant's meter. It touches the table only once it is used.
func (q *Quotas) Meter(tenant string) *Meter {
	sum := sha256.Sum256([]byte(tenant))
	return &Meter{quotas: q, key: max(binary.LittleEndian.Uint64(sum[:]), 1)}
}

// lookAgainAfter spaces out the searches of a table that had no room.
const lookAgainAfter = time.Second

func (m *Meter) valid(place *quotaPlace, now Time) bool {
	return place != nil && place.key.Load() == m.key && (place.privateUntil == 0 || now < place.privateUntil)
}

// settle returns the tenant's slot, and moves what the process holds to it. It needs the lock.
func (m *Meter) settle(now Time) *quotaPlace {
	old := m.place.Load()
	if m.valid(old, now) {
		return old
	}
	if m.holder != nil {
		m.holder.leave()
		m.holder = nil
	}
	place, found := m.quotas.find(m.key, now)
	if !found {
		place = quotaPlace{key: new(atomic.Uint64), quotaSlot: new(quotaSlot), privateUntil: now + Time(lookAgainAfter)}
		if place.key.Store(m.key); old != nil && old.privateUntil != 0 {
			place.quotaSlot = old.quotaSlot
		}
	}
	m.place.Store(&place)
	m.show(&place, now)
	return &place
}

func (m *Meter) show(place *quotaPlace, now Time) {
	if m.holder == nil && m.held != 0 {
		if m.holder = place.join(m.key); m.holder == nil {
			place.reap(now)
			m.holder = place.join(m.key)
		}
	}
	switch {
	case m.holder == nil:
	case m.held == 0:
		m.holder.leave()
		m.holder = nil
	default:
		m.holder.held.Store(m.held)
	}
}

// Spend takes count requests from a rate of perSecond, and reports whether they were
// all there. If not, it takes what there is.
func (m *Meter) Spend(count, perSecond int, now Time) bool {
	each := max(Time(time.Second)/Time(perSecond), 1)
	for place := m.place.Load(); ; {
		var repaid int64
		if place != nil {
			repaid = place.repaid.Load() // before the key is checked
		}
		if !m.valid(place, now) {
			m.mu.Lock()
			place = m.settle(now)
			m.mu.Unlock()
			continue
		}
		from := max(Time(repaid), now)
		taken := min(Time(count), (now+Time(Burst)-from)/each)
		if taken <= 0 && from > now {
			// now may be a while ago, and others have spent since.
			if later := Now(); later-now > each {
				now = later
				continue
			}
			return false
		}
		if place.repaid.CompareAndSwap(repaid, int64(from+taken*each)) {
			return taken == Time(count)
		}
	}
}

// Hold states what this process holds, and returns what the node does. The statement
// comes first, so two processes cannot both find room for a tenant's last connection.
func (m *Meter) Hold(own Held, now Time) Held {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = uint64(own.Memory/kib)<<32 | uint64(own.Connections)
	place := m.settle(now)
	m.show(place, now)
	if !m.valid(place, now) { // the slot was idle, and has just been taken
		place = m.settle(now)
	}
	total := place.total(m.key)
	if m.holder == nil {
		total += m.held
	}
	return Held{Connections: int(uint32(total)), Memory: int64(total>>32) * kib}
}

// Reap takes out of the count what processes held that have ended. It makes system
// calls, so it is for the moment before a refusal.
func (m *Meter) Reap(now Time) {
	if place := m.place.Load(); place != nil {
		place.reap(now)
	}
}
