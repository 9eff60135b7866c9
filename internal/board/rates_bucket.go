package board

import (
	"sync/atomic"
	"time"
)

const (
	slotBits  = 5
	rateSlots = 1<<slotBits - 1
	// groupSlots is how many of a bucket's last free slots only groups may take.
	groupSlots = 3

	// A tick is 17 ms, and no window is longer than maxTicks, which is 39 hours.
	tickBits = 24
	maxTicks = 1 << 23
)

// rateTick is a coarse Time, which wraps.
type rateTick uint32

func tickOf(t Time) rateTick { return rateTick(t >> tickBits) }

// rateHead says whose a slot is: the end of a window, a key's tag, and the slot's index.
// A slot's windows end ever later, so it never has the same head twice.
type rateHead uint64

func (h rateHead) end() rateTick { return rateTick(h >> 32) }
func (h rateHead) tag() uint32   { return uint32(h) >> slotBits }
func (h rateHead) slot() int     { return int(h % (1 << slotBits)) }

func (h rateHead) live(now rateTick) bool { return h.end()-now-1 < maxTicks && h != 0 }

// left returns the rest of a live window.
func (h rateHead) left(now Time) time.Duration {
	return time.Duration(h.end()-tickOf(now))<<tickBits - time.Duration(now%(1<<tickBits))
}

// rateBucket has the counts of the keys that hash to it. A slot changes hands by one swap
// of newest, and whoever comes next copies that to heads. So claims take turns without a
// lock, and each has seen all before it: no key gets two slots.
type rateBucket struct {
	newest atomic.Uint64
	heads  [rateSlots]atomic.Uint64
	slots  [rateSlots]rateSlot
	_      [24]byte
}

type rateSlot struct {
	// count has the end of its window above it. For any other window it reads as zero.
	count atomic.Uint64
	// The rest serves shares and the site, and may lag behind the head.
	hash   atomic.Uint64
	owner  atomic.Uint32
	untold atomic.Uint32
}

// rateClaim is what a key needs to find its slot, or to take one.
type rateClaim struct {
	RateKey
	tag   uint32
	end   rateTick
	group bool
}

// add raises a count that is below limit, and returns it, or else zero. The head is zero
// if there is no room.
func (b *rateBucket) add(c *rateClaim, n, limit uint32, now rateTick) (uint32, rateHead) {
	for {
		head := b.find(c.tag, now)
		if head == 0 {
			if head = b.claim(c, now); head == 0 {
				return 0, 0
			}
		}
		s := &b.slots[head.slot()]
		word := s.count.Load()
		if rateHead(b.heads[head.slot()].Load()) != head {
			continue
		}
		count := head.countIn(word)
		if count >= limit {
			return 0, head
		}
		if count == 0 {
			s.hash.Store(c.Hash)
			s.owner.Store(uint32(c.Owner))
			s.untold.Store(0)
		}
		if count += min(n, limit-count); s.count.CompareAndSwap(word, uint64(head.end())<<32|uint64(count)) {
			return count, head
		}
	}
}

func (h rateHead) countIn(word uint64) uint32 {
	if rateTick(word>>32) != h.end() {
		return 0
	}
	return uint32(word)
}

func (b *rateBucket) peek(tag uint32, now rateTick) uint32 {
	if head := b.find(tag, now); head != 0 {
		return head.countIn(b.slots[head.slot()].count.Load())
	}
	return 0
}

// find returns a tag's live head, or zero. Slots are taken from the first on.
func (b *rateBucket) find(tag uint32, now rateTick) rateHead {
	for i := range b.heads {
		if head := rateHead(b.heads[i].Load()); head == 0 || head.tag() == tag && head.live(now) {
			return head
		}
	}
	return 0
}

// claim returns a key's head, which is new unless another has just claimed one for it; or zero.
func (b *rateBucket) claim(c *rateClaim, now rateTick) rateHead {
	for {
		newest := b.settle()
		if head := b.find(c.tag, now); head != 0 {
			return head
		}
		slot := b.vacancy(c, now)
		if slot >= 0 {
			b.newest.CompareAndSwap(newest, uint64(c.end)<<32|uint64(c.tag)<<slotBits|uint64(slot))
		} else if b.newest.Load() == newest {
			return 0
		}
	}
}

// settle finishes the latest claim, and returns it.
func (b *rateBucket) settle() uint64 {
	for {
		newest := b.newest.Load()
		head := &b.heads[rateHead(newest).slot()]
		old := head.Load()
		if old == newest || b.newest.Load() == newest && head.CompareAndSwap(old, newest) {
			return newest
		}
	}
}

// vacancy returns the first free slot, or -1 if the claimant has had its share. The more
// a tenant and its rule hold, the more they must leave free, so neither fills a bucket.
func (b *rateBucket) vacancy(c *rateClaim, now rateTick) int {
	first, free, ofTenant, ofRule := -1, 0, 0, 0
	for i := rateSlots - 1; i >= 0; i-- {
		if !rateHead(b.heads[i].Load()).live(now) {
			first, free = i, free+1
		} else if owner := RateOwner(b.slots[i].owner.Load()); owner.tenant() == c.Owner.tenant() {
			if ofTenant++; owner == c.Owner {
				ofRule++
			}
		}
	}
	if c.group && ofTenant < 2*free || ofTenant+ofRule < 2*(free-groupSlots) {
		return first
	}
	return -1
}
