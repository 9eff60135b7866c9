package worker

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/placement"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A worker forgets the tenants it has used least lately once those it holds
	// weigh loadedLimit. A tenant weighs its image and tenantOverhead.
	loadedLimit    = 128 << 20
	tenantOverhead = 8 << 10
	// reloadAfter spaces out the attempts to load a tenant that failed.
	reloadAfter = time.Second
)

// directory is the worker's edge.Directory.
type directory struct {
	index   int
	board   *board.Board
	self    *board.Worker
	trail   *board.Trail
	errors  *board.ErrorLog
	store   *store.Store
	places  *placement.Map
	network *origin.Network

	mu     sync.Mutex
	loaded *simplelru.LRU[string, *entry]
	weight int
}

// entry is the outcome of one load. It never changes.
type entry struct {
	tenant  *edge.Tenant
	data    []byte
	failure *message.Failure
	// generation had the value seen before the image was read.
	generation *atomic.Uint32
	seen       uint32
	// retryAt is set where the load failed, even if an earlier version serves on.
	retryAt board.Time
}

func (e *entry) current() bool {
	return e != nil && e.generation.Load() == e.seen && (e.retryAt == 0 || board.Now() < e.retryAt)
}

func newDirectory(child *node.Child, trail *board.Trail, errorLog *board.ErrorLog) *directory {
	self := &child.Board.Workers[child.Index]
	d := &directory{
		index: child.Index, board: child.Board, self: self, trail: trail, errors: errorLog,
		store: store.Open(child.Data), network: child.Network(&self.Counters),
	}
	d.places = placement.New(d.store, d.board, child.Seed, child.ShardSize)
	d.loaded, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *entry) { d.weight -= len(e.data) + tenantOverhead })
	self.Tenants.Store(0)
	return d
}

// Find implements edge.Directory.
func (d *directory) Find(host []byte) (*edge.Tenant, *message.Failure) {
	place, failure := d.places.Find(host)
	for failure == nil && slices.Contains(place.Shard, d.index) {
		e, looked := d.entry(place), place
		// The host may have left the tenant before its image was read.
		if !d.places.Current(place) {
			place, failure = d.places.Find(host)
		}
		if failure == nil && place.Tenant == looked.Tenant {
			return e.tenant, e.failure
		}
	}
	return nil, failure
}

func (d *directory) entry(place *placement.Place) *entry {
	d.mu.Lock()
	e, _ := d.loaded.Get(place.Tenant)
	d.mu.Unlock()
	if !e.current() {
		// Not under the lock: a slow disk must not hold up tenants that are loaded.
		e = d.load(place.Tenant, e)
		d.keep(place.Tenant, e)
	}
	return e
}

func (d *directory) keep(name string, e *entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loaded.Remove(name)
	d.loaded.Add(name, e)
	for d.weight += len(e.data) + tenantOverhead; d.weight > loadedLimit; {
		d.loaded.RemoveOldest()
	}
	d.self.Tenants.Store(int64(d.loaded.Len()))
}

// load reads a tenant. Where that fails, the version that is loaded serves on.
func (d *directory) load(name string, old *entry) *entry {
	e := &entry{generation: d.board.Generation(name)}
	if e.seen = e.generation.Load(); old != nil {
		e.tenant, e.data = old.tenant, old.data
	}
	packed := board.NewName(name)
	crumb := d.trail.Begin(&packed, board.Loading, board.Now())
	err := d.read(name, e)
	d.trail.End(crumb)
	if err == nil {
		return e
	}
	e.retryAt = board.Now() + board.Time(reloadAfter)
	d.self.Counters.Events[board.FailedTenantLoads].Add(1)
	recent.Add(d.errors, &packed, &wire.EdgeError{Time: time.Now(), Cause: message.Unloadable.String(), Detail: err.Error()})
	if e.tenant == nil {
		e.failure = &message.Failure{Cause: message.Unloadable, Hint: "the tenant could not be loaded", Err: err}
	}
	return e
}

func (d *directory) read(name string, e *entry) error {
	data, err := d.store.Read(name)
	if err != nil || e.tenant != nil && bytes.Equal(data, e.data) {
		return err
	}
	img, err := image.Open(data)
	if err != nil {
		return err
	}
	if string(img.Name()) != name {
		return errors.New("the image is another tenant's")
	}
	tenant, err := edge.Load(img, d.network)
	if err != nil {
		return err
	}
	e.tenant, e.data = tenant, data
	d.self.Counters.Events[board.TenantLoads].Add(1)
	return nil
}
