package board

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// LeaseTerm is how long a Lease lasts unless it is renewed.
const LeaseTerm = 2 * time.Second

// LeaseBell is the signal that tells a process that a lease which it watches has changed.
// A process that does not expect it ignores it, so a PID that has been reused is safe.
const LeaseBell = unix.SIGWINCH

// A lease is one word, so that one swap takes, renews or ends it. From the top, it has 24
// bits of its ID (zero once it is void), its slot's 16-bit count of claims, and 24 bits of expiry.
const (
	leaseTick  = 16 * time.Millisecond
	expiryMask = 1<<24 - 1
	tagShift   = 40
)

type leaseSlot struct {
	word atomic.Uint64
	// holder has the lease's count above the PID, and begun has it above a one.
	holder atomic.Uint64
	begun  atomic.Uint32
	claims atomic.Uint32
	// tail has the low half of the size above the sum, and is stored before size.
	size, tail atomic.Uint64
	watchers   [6]atomic.Int32
}

// Lease is one claim to fill an item of the cache, or to do a chore. Only its holder may
// call Renew, Begin, Advance and Release. The zero Lease is none.
type Lease struct {
	slot  *leaseSlot
	place uint16
	count uint16
}

// Progress is what a lease's holder has shown.
type Progress struct {
	// Held is false once the lease has ended, and the rest is then zero.
	Held bool
	// Void means that what it fills is not to be kept, and that another may claim its ID.
	Void, Begun bool
	Size        int64
	Sum         uint32
}

func leaseTag(id CacheID) uint64 { return max(id.word(1)>>tagShift, 1) }

func leaseExpiry() uint64 { return uint64((time.Duration(Now())+LeaseTerm)/leaseTick) & expiryMask }

func expired(word uint64) bool { return (leaseExpiry()-word)&expiryMask > uint64(LeaseTerm/leaseTick) }

func (c *Cache) leaseAt(id CacheID, way int) (Lease, uint64) {
	set := int(id.word(0) >> 32 % uint64(len(c.leases)))
	slot := &c.leases[set][way]
	word := slot.word.Load()
	return Lease{slot, uint16(set*cacheWays + way), uint16(word >> 24)}, word
}

// Lease returns the lease on id, which may be Abandoned.
func (c *Cache) Lease(id CacheID) Lease { return c.rival(id, Lease{}) }

func (c *Cache) rival(id CacheID, own Lease) Lease {
	for way := range cacheWays {
		if l, word := c.leaseAt(id, way); word>>tagShift == leaseTag(id) && l != own {
			return l
		}
	}
	return Lease{}
}

// Claim takes the lease on id, or else returns the rival that has it. With no room, it returns neither.
func (c *Cache) Claim(id CacheID) (own, rival Lease) {
	for way := 0; way < cacheWays; {
		if rival = c.Lease(id); rival.Exists() {
			return Lease{}, rival
		}
		l, word := c.leaseAt(id, way)
		if word != 0 && !expired(word) {
			way++
			continue
		}
		l.count = uint16(l.slot.claims.Add(1))
		if !l.slot.word.CompareAndSwap(word, leaseTag(id)<<tagShift|uint64(l.count)<<24|leaseExpiry()) {
			continue
		}
		l.slot.begun.Store(0)
		l.slot.holder.Store(uint64(l.count)<<32 | uint64(ownPID))
		if !c.rival(id, l).Exists() {
			return l, Lease{}
		}
		l.Release() // two took different ways at once
	}
	return Lease{}, c.Lease(id)
}

// Exists tells a lease, which may have ended, from the zero Lease.
func (l Lease) Exists() bool { return l.slot != nil }

// Token tells the lease from others on its ID. Its top bit is clear.
func (l Lease) Token() uint32 { return uint32(l.place)<<16 | uint32(l.count) }

func (l Lease) load() (word uint64, held bool) {
	if l.slot == nil {
		return 0, false
	}
	word = l.slot.word.Load()
	return word, word != 0 && uint16(word>>24) == l.count
}

// swap changes the word of a lease that has not ended, and returns what it was, or zero.
func (l Lease) swap(keep, set uint64) uint64 {
	for {
		word, held := l.load()
		if !held {
			return 0
		}
		if l.slot.word.CompareAndSwap(word, word&keep|set) {
			return word
		}
	}
}

// Renew starts the term again.
func (l Lease) Renew() { l.swap(^uint64(expiryMask), leaseExpiry()) }

// Void frees the lease's ID. Its holder goes on showing progress to those who follow it.
func (l Lease) Void() {
	if l.swap(1<<tagShift-1, 0) != 0 {
		l.ring()
	}
}

// Release ends the lease, and reports whether it had neither ended nor been made void.
// Anyone may release one that is Abandoned.
func (l Lease) Release() bool {
	was := l.swap(0, 0)
	if was != 0 {
		l.ring()
	}
	return was>>tagShift != 0
}

// Abandoned reports whether the lease has run out, or its holder has gone.
func (l Lease) Abandoned() bool {
	word, held := l.load()
	if !held || expired(word) {
		return held
	}
	holder := l.slot.holder.Load()
	pid := int32(holder)
	return uint16(holder>>32) == l.count && pid > 0 && pid != ownPID && errors.Is(unix.Kill(int(pid), 0), unix.ESRCH)
}

// Begin shows that there is something to follow.
func (l Lease) Begin() {
	if _, held := l.load(); held {
		l.slot.tail.Store(0)
		l.slot.size.Store(0)
		l.slot.begun.Store(uint32(l.count)<<16 | 1)
		l.ring()
	}
}

// Advance shows how much there is, and a checksum of its end. A holder that is frozen
// in here may later overwrite another's, so followers must verify what they read.
func (l Lease) Advance(size int64, sum uint32) {
	if _, held := l.load(); held {
		l.slot.tail.Store(uint64(size)<<32 | uint64(sum))
		l.slot.size.Store(uint64(size))
		l.ring()
	}
}

// Progress returns what the holder has shown.
func (l Lease) Progress() (p Progress) {
	if l.slot == nil {
		return p
	}
	if p.Begun = l.slot.begun.Load() == uint32(l.count)<<16|1; p.Begun {
		size := l.slot.size.Load()
		tail := l.slot.tail.Load()
		p.Size, p.Sum = int64(size)+int64(uint32(tail>>32)-uint32(size)), uint32(tail)
	}
	word, held := l.load()
	if !held {
		return Progress{}
	}
	p.Held, p.Void = true, word>>tagShift == 0
	return p
}

// Watch asks for a LeaseBell at the next change. With many processes watching, it may not come.
func (l Lease) Watch() {
	for i := range l.slot.watchers {
		if w := &l.slot.watchers[i]; w.Load() == ownPID || w.CompareAndSwap(0, ownPID) {
			return
		}
	}
}

func (l Lease) ring() {
	for i := range l.slot.watchers {
		if w := &l.slot.watchers[i]; w.Load() != 0 {
			if pid := w.Swap(0); pid > 0 {
				_ = unix.Kill(int(pid), LeaseBell) // it may have gone
			}
		}
	}
}
