package cache

import (
	"hash/maphash"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
)

// Origin is where a request goes that the cache cannot answer.
type Origin interface {
	Forward(*origin.Trip) *message.Failure
	// Name tells it from the tenant's others.
	Name() []byte
	// Cookie starts the names of the affinity cookies that it sets, and is empty without any.
	Cookie() string
}

// Keeper is the worker, as a tenant's fetches need it.
type Keeper interface {
	// Draining reports whether the worker is waiting to end.
	Draining() bool
	// Refreshed hears how the origin took a request that no client waited for.
	Refreshed(failed bool)
}

// Owner is the request that an Exchange works for.
type Owner interface {
	// Go runs job on a goroutine of its own, as the tenant's work. The job may outlive the request.
	Go(job func())
}

// Store is one tenant's cache in one worker. It is safe for concurrent use.
type Store struct {
	partition *depot.Partition
	book      *purge.Book
	keeper    Keeper
	counters  *board.Counters
	seed      maphash.Seed
	// chunk is the size of the parts in which a body is kept.
	chunk int64
	// orphans counts the fetches whose requests have ended.
	orphans atomic.Int32
	metered *atomic.Int64

	mu sync.Mutex
	// flights has the fetches that requests may wait for, until their heads have come.
	flights map[topic]*fetch
	bodies  map[name]*body
	passes  map[topic]pass
}

// chunkSize is part of the format of entries.
const chunkSize = 8 << 20

// topic is what requests have in common that one fetch could answer. Two that differ may
// have the same, since each looks for itself at what was stored.
type topic uint64

// NewStore returns the cache of the tenant that partition and book are for.
func NewStore(partition *depot.Partition, book *purge.Book, keeper Keeper, counters *board.Counters) *Store {
	s := &Store{partition: partition, book: book, keeper: keeper, counters: counters, seed: maphash.MakeSeed(), chunk: chunkSize, metered: new(atomic.Int64)}
	runtime.AddCleanup(s, func(metered *atomic.Int64) { meter.Free(int(metered.Load())) }, s.metered)
	return s
}

// weigh meters what the Store holds by itself. The depot meters its items.
func (s *Store) weigh() {
	s.mu.Lock()
	size := int64(len(s.passes) * passMemory)
	s.mu.Unlock()
	if change := size - s.metered.Swap(size); change != 0 {
		meter.Hold(int(change))
	}
}

// Partition returns the tenant's part of the depot.
func (s *Store) Partition() *depot.Partition { return s.partition }

// fits reports whether this many bytes of one body may be stored.
func (s *Store) fits(bytes int64) bool {
	limit := s.partition.Limit()
	return bytes <= limit-limit/8
}

// get returns the item under key with its entry, or else two nils.
func (s *Store) get(key []byte) (*depot.Item, *entry) {
	item := s.partition.Get(key)
	if item == nil {
		return nil, nil
	}
	e, decoded := item.Decoded.Load().(*entry)
	if !decoded {
		if e = decode(item.Meta()); e == nil {
			return nil, nil
		}
		item.Decoded.Store(e)
	}
	return item, e
}

// drop deletes what is under key, if it still has the body of e.
func (s *Store) drop(key []byte, e *entry) {
	if _, current := s.get(key); current != nil && current.body == e.body {
		s.partition.Delete(key)
	}
}

// join returns the fetch in flight for a topic, which create makes if there is none.
func (s *Store) join(t topic, create func() *fetch) (f *fetch, created bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f = s.flights[t]; f != nil {
		return f, false
	}
	if s.flights == nil {
		s.flights = map[topic]*fetch{}
	}
	f = create()
	f.collapsing, s.flights[t] = true, f
	return f, true
}

func (s *Store) land(f *fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flights, f.topic)
}

// body is what a worker's requests and fetches know of a body that is on its way.
type body struct {
	// users is guarded by the Store's lock.
	users   int
	readers atomic.Int32
	// cut is set if the origin broke it off.
	cut atomic.Pointer[message.Failure]
}

func (s *Store) useBody(id name) *body {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.bodies[id]
	if b == nil {
		if s.bodies == nil {
			s.bodies = map[name]*body{}
		}
		b = new(body)
		s.bodies[id] = b
	}
	b.users++
	return b
}

func (s *Store) releaseBody(id name, b *body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.users--; b.users == 0 {
		delete(s.bodies, id)
	}
}
