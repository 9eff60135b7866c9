package board

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"
	"unsafe"
)

const rateBuckets = 13824

// Rates holds the counts of the firewall's rate limits.
type Rates struct {
	rateIndex
	_       [4*kib - unsafe.Sizeof(rateIndex{})]byte // so that no bucket spans two pages
	buckets [rateBuckets]rateBucket
}

type rateIndex struct {
	// secret decides which keys meet in a bucket. The first process to need it draws it.
	secret atomic.Uint64
	// Grouped counts the requests whose key had no room of its own, and Unplaced
	// those whose group had none either.
	Grouped, Unplaced atomic.Uint64
	// Heard counts the requests that other nodes have told of, and Told those told to them.
	Heard, Told atomic.Uint64
	// due has a bit for each bucket that has something to tell, unless anyDue is false.
	due    [rateBuckets / 64]atomic.Uint64
	anyDue atomic.Bool
}

// RateTable is a view of counts. Each is exact, however many processes share it and
// wherever one stops, and none gives way to another before its window has ended.
type RateTable struct {
	*rateIndex
	buckets []rateBucket
}

// Table returns the node's counts.
func (r *Rates) Table() *RateTable { return newRateTable(&r.rateIndex, r.buckets[:]) }

// NewRateTable returns counts that are one process's own, in so many KiB.
func NewRateTable(size int) *RateTable {
	return newRateTable(new(rateIndex), make([]rateBucket, min(size, rateBuckets)))
}

func newRateTable(index *rateIndex, buckets []rateBucket) *RateTable {
	index.secret.CompareAndSwap(0, rand.Uint64()|1)
	return &RateTable{index, buckets}
}

// Size returns the bytes that it takes.
func (t *RateTable) Size() int {
	return int(unsafe.Sizeof(rateIndex{})) + len(t.buckets)*int(unsafe.Sizeof(rateBucket{}))
}

// RateKey names a count, in the same way on every node. Its parts are hashes.
type RateKey struct {
	Owner RateOwner
	// Hash covers the tenant and the rule too.
	Hash uint64
}

// RateOwner is whose share of the table a count takes: a tenant's, and within that a rule's.
type RateOwner uint32

const ruleBits = 10

// NewRateOwner combines the hashes of a tenant and of a rule.
func NewRateOwner(tenant, rule uint32) RateOwner {
	return RateOwner(tenant<<ruleBits | rule%(1<<ruleBits))
}

func (o RateOwner) tenant() RateOwner { return o >> ruleBits }

// locate returns the index of a hash's bucket, and its tag there.
func (t *RateTable) locate(hash uint64) (index int, tag uint32) {
	secret := t.secret.Load()
	high, low := bits.Mul64(hash^secret, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, secret)
	mixed := high ^ low
	return int(mixed >> 32 * uint64(len(t.buckets)) >> 32), uint32(mixed) >> slotBits
}

// NoRateRoom is Count's result for a request that it could not count. A table that one rule
// has to itself never gives it.
const NoRateRoom time.Duration = -1

// Count counts a request, unless its key has had limit of them in a window that began
// with the first and lasts for per. Then it returns the rest of the window.
func (t *RateTable) Count(key RateKey, limit uint32, per time.Duration, now Time) time.Duration {
	index, tag := t.locate(key.Hash)
	b := &t.buckets[index]
	count, head := b.add(&rateClaim{RateKey: key, tag: tag, end: tickOf(now + Time(per))}, 1, limit, tickOf(now))
	switch {
	case head == 0:
		return t.countInGroup(index, key.Owner, limit, per, now)
	case count == 0:
		return head.left(now)
	}
	t.note(index, &b.slots[head.slot()], count >= limit/untoldShare)
	return 0
}

// groupSample is how many other groups show what a flood has added to each.
const groupSample = 8

// countInGroup counts together the keys of a rule that have no room in one bucket. A flood
// of keys fills all groups alike, so only what a group has beyond the others is held
// against it: whoever can make keys at will is not bound by the rule in any case, and must
// not lock out newcomers. Groups' windows are aligned, so that they can be compared.
func (t *RateTable) countInGroup(index int, owner RateOwner, limit uint32, per time.Duration, now Time) time.Duration {
	_, tag := t.locate(uint64(owner))
	tick, ticks := uint64(now>>tickBits), max(uint64(per>>tickBits), 1)
	claim := &rateClaim{RateKey: RateKey{Owner: owner}, tag: tag, end: rateTick(tick - tick%ticks + ticks), group: true}
	count, head := t.buckets[index].add(claim, 1, limit, tickOf(now))
	if head != 0 && count == 0 {
		var flood uint64
		for i := range min(groupSample, len(t.buckets)-1) {
			flood = max(flood, uint64(t.buckets[(index+1+i)%len(t.buckets)].peek(tag, tickOf(now))))
		}
		count, head = t.buckets[index].add(claim, 1, uint32(min(uint64(limit)+flood+flood/2, math.MaxUint32)), tickOf(now))
	}
	if head == 0 {
		t.Unplaced.Add(1)
		return NoRateRoom
	}
	if t.Grouped.Add(1); count == 0 {
		return head.left(now)
	}
	return 0
}
