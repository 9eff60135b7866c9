package loan

import (
	"sync"
	"time"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	shelfSize, ownerShelfSize = 64 << 20, 20 << 20
	// leastWeight bounds the number of items.
	leastWeight = 16 << 10
	// keepFor is how long an item outlasts its last use. Data holds secrets.
	keepFor = time.Minute
)

// label names a script or data. No owner finds another's.
type label struct {
	owner sandbox.Owner
	// need is needScript or needData.
	need   byte
	digest sandbox.Digest
}

// fits reports whether an order holds what the label names.
func (l label) fits(order *sandbox.Order) bool {
	if l.need == needScript {
		return order.Script != nil && order.Script.Digest() == l.digest
	}
	return order.Data != nil && order.Data.Digest() == l.digest
}

type item struct {
	order  *sandbox.Order
	weight int
	used   time.Time
}

// shelf keeps the scripts and data that borrowers have sent. The least lately used give way.
type shelf struct {
	mu     sync.Mutex
	items  *simplelru.LRU[label, *item]
	owners map[sandbox.Owner]share
	weight int
}

func (s *shelf) lock() {
	if s.mu.Lock(); s.items == nil {
		s.items, _ = simplelru.NewLRU(shelfSize/leastWeight, func(l label, gone *item) { s.weigh(l.owner, -gone.weight) }) // the size is valid
	}
}

func (s *shelf) weigh(owner sandbox.Owner, change int) {
	s.owners, s.weight = credit(s.owners, owner, share{bytes: change}), s.weight+change
}

func (s *shelf) get(l label) *sandbox.Order {
	s.lock()
	defer s.mu.Unlock()
	found, ok := s.items.Get(l)
	if !ok {
		return nil
	}
	found.used = time.Now()
	return found.order
}

// put keeps an order whose message had size bytes.
func (s *shelf) put(l label, order *sandbox.Order, size int) {
	if data := order.Data; data != nil {
		size += (len(data.KV) + len(data.Secrets)) * int(unsafe.Sizeof(sandbox.Pair{}))
	}
	size = max(size, leastWeight)
	s.lock()
	defer s.mu.Unlock()
	s.items.Remove(l)
	if s.weigh(l.owner, size); s.owners[l.owner].bytes > ownerShelfSize {
		for _, old := range s.items.Keys() {
			if old.owner == l.owner && s.owners[l.owner].bytes > ownerShelfSize {
				s.items.Remove(old)
			}
		}
	}
	for s.weight > shelfSize && s.items.Len() > 0 {
		s.items.RemoveOldest()
	}
	s.items.Add(l, &item{order, size, time.Now()})
}

func (s *shelf) expire() {
	s.lock()
	defer s.mu.Unlock()
	for _, oldest, ok := s.items.GetOldest(); ok && time.Since(oldest.used) > keepFor; _, oldest, ok = s.items.GetOldest() {
		s.items.RemoveOldest()
	}
}
