package worker

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A worker looks for tenants that have changed every refreshEvery while the agent
	// commits changes, and otherwise every idleRefreshes of those.
	refreshEvery  = 250 * time.Millisecond
	idleRefreshes = 4
)

// directory is the worker's edge.Directory. It starts each tenant that it loads,
// and releases it once.
type directory struct {
	index       int
	allowFaults bool
	board       *board.Board
	self        *board.Worker
	trail       *board.Trail
	errors      *board.ErrorLog
	book        *tally.Book
	store       *store.Store
	places      *placement.Map
	network     *origin.Network
	rulings     *board.Follower[wire.Rulings]
	bounces     bounces

	mu     sync.Mutex
	loaded *simplelru.LRU[string, *entry]
	// all has the entries of loaded, which cannot be walked without a copy.
	all    map[*entry]struct{}
	weight int
	// loading has a channel, closed at the end, for each tenant that is being loaded.
	// Its entry is the loader's to replace, and is not evicted.
	loading map[string]chan struct{}
}

// entry is the outcome of one load. Only unseated and built ever change.
type entry struct {
	name string
	// tenant has been started, unless there is a failure.
	tenant  *edge.Tenant
	data    []byte
	failure *message.Failure
	// generation had the value seen before the image was read.
	generation *atomic.Uint32
	seen       uint32
	// retryAt is set where the load failed, even if an earlier version serves on.
	retryAt board.Time
	// missing says that the store had no image.
	missing bool
	// unseated is when the tenant was first seen to be served elsewhere. The lock guards it.
	unseated board.Time
	// built is the tenant's Built, as far as it is counted. The lock guards it.
	built int
}

func (e *entry) current() bool {
	return e != nil && e.generation.Load() == e.seen && (e.retryAt == 0 || board.Now() < e.retryAt)
}

func newDirectory(child *node.Child, trail *board.Trail, errorLog *board.ErrorLog, book *tally.Book) *directory {
	self := child.Board.Seats[child.Index]
	d := &directory{
		index: child.Index, allowFaults: child.AllowFaults, board: child.Board, self: self, trail: trail, errors: errorLog, book: book,
		store: store.Open(child.Data), network: child.Network(&self.Counters),
		rulings: board.Follow[wire.Rulings](&child.Board.Rulings),
		all:     map[*entry]struct{}{}, loading: map[string]chan struct{}{},
	}
	d.places = placement.New(d.store, d.board, child.Seed, child.ShardSize)
	d.loaded, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *entry) {
		d.unweigh(e)
		delete(d.all, e)
	})
	self.Tenants.Store(0)
	go d.preload(child.Seed, child.ShardSize)
	go d.keepFresh()
	return d
}

// Find implements edge.Directory.
func (d *directory) Find(host []byte) (*edge.Tenant, *message.Failure) {
	place, failure := d.places.Find(host)
	for failure == nil && slices.Contains(place.Seats(), d.index) && !d.leftToSuccessor(place.Tenant) {
		e, looked := d.entry(place.Tenant), place
		// The host may have left the tenant, or the tenant this seat, before its image was read.
		if !d.places.Current(place) {
			place, failure = d.places.Find(host)
		}
		if failure == nil && place.Tenant == looked.Tenant && (place == looked || slices.Contains(place.Seats(), d.index)) {
			if e.tenant != nil {
				e.tenant.Block(place.Ruling.Blocks)
			}
			return e.tenant, e.failure
		}
	}
	return nil, failure
}

// entry returns a tenant's entry for a request.
func (d *directory) entry(name string) *entry {
	for {
		d.mu.Lock()
		e, _ := d.loaded.Get(name)
		if e.current() {
			d.mu.Unlock()
			return e
		}
		other := d.claim(name)
		d.mu.Unlock()
		if other != nil {
			<-other
			continue
		}
		// Not under the lock: a slow disk must not hold up tenants that are loaded.
		examine.NewLabel(name, false).Wear() // the request that follows is the tenant's too
		next, err := d.load(name, e)
		d.complain(next, err)
		d.replace(name, e, next)
		return next
	}
}

// claim makes the caller, which holds the lock, a tenant's one loader until it calls
// replace. Where there is another, it returns the channel that says when it is done.
func (d *directory) claim(name string) (other chan struct{}) {
	if other = d.loading[name]; other == nil {
		d.loading[name] = make(chan struct{})
	}
	return other
}

// replace ends a claim, and releases the tenants that go. Either entry may be nil.
func (d *directory) replace(name string, old, next *entry) {
	var gone []*entry
	if old != nil && (next == nil || next.tenant != old.tenant) {
		gone = append(gone, old)
	}
	d.mu.Lock()
	d.loaded.Remove(name)
	if next != nil {
		d.loaded.Add(name, next)
		d.all[next] = struct{}{}
		d.weigh(next)
	}
	gone = d.trim(gone)
	close(d.loading[name])
	delete(d.loading, name)
	d.mu.Unlock()
	release(gone)
}

// keepFresh replaces or forgets the tenants that have changed or gone to other seats,
// so that a release which has been taken out does not run on until its next request.
func (d *directory) keepFresh() {
	var applied uint64
	var ruled uint32
	for ticks := 0; ; ticks++ {
		time.Sleep(pace.Until(refreshEvery))
		if now, version := d.board.Applied.Load(), d.board.Rulings.Version(); now != applied || version != ruled || ticks%idleRefreshes == 0 {
			applied, ruled = now, version
			d.inBackground(d.stale())
		}
	}
}

func (d *directory) stale() (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for e := range d.all {
		if e.tenant != nil && (e.missing || e.generation.Load() != e.seen) || d.outstayed(e) {
			names = append(names, e.name)
		}
	}
	return names
}
