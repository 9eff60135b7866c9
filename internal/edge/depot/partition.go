package depot

import (
	"container/list"
	"context"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Partition is one tenant's part of a Depot. It needs no closing.
type Partition struct {
	shelf
	limit, memoryLimit atomic.Int64
	// These are its parts of the depot's allowances, and of the board's leases.
	filling, files, mappings, leases atomic.Int64
	sweeping                         chore

	// The depot's lock guards the rest.
	fills map[string]*Fill
	items map[string]*Item
	// most is the greatest number of items that the map has held.
	most int
	// queue has the items, next to go first.
	queue list.List
	held  int64
	// rank is its place among the tier's holders, or -1.
	rank int
}

// Limit returns the tenant's share in bytes.
func (p *Partition) Limit() int64 { return p.limit.Load() }

// LimitMemory fits the tenant's items in this process's memory to its limit of memory on
// the node, of which they get an eighth. Zero is no limit.
func (p *Partition) LimitMemory(limit int64) { p.memoryLimit.Store(limit) }

// place is where a key's item is.
type place struct {
	id board.CacheID
	// shared is nil without a board.
	shared *board.CacheKey
}

func (p *Partition) place(key []byte) place {
	if p.depot.Board == nil {
		return place{}
	}
	id := identify(p.id, key)
	return place{id, p.depot.Board.Key(id)}
}

// Get returns the item under key, which may still be growing, or nil. Items need no release.
func (p *Partition) Get(key []byte) *Item {
	d := p.depot
	d.mu.RLock()
	it := p.items[string(key)]
	current := it != nil && it.generation == it.body.shared.Generation()
	if !current {
		if f := p.fills[string(key)]; f != nil && f.item != nil && f.valid() {
			defer d.mu.RUnlock()
			return f.item
		}
	}
	d.mu.RUnlock()
	if !current || !it.body.whole.Load() && !it.body.alive() {
		if it = p.fetch(key, it); it == nil {
			return nil
		}
	} else if !it.used.Load() {
		it.used.Store(true)
	}
	if b := it.body; b.shared != nil {
		b.shared.Use(b.id, d.Board.Clock.Load()+1)
	}
	return it
}

// fetch finds key's item outside this process. old, if not nil, is what was in its memory.
func (p *Partition) fetch(key []byte, old *Item) (it *Item) {
	at := p.place(key)
	generation := at.shared.Generation() // first, so that a change from here on shows
	if at.shared != nil {
		if it = p.follow(key, at); it == nil {
			it = p.load(key, at, old)
		}
	}
	p.depot.mu.Lock()
	defer p.depot.mu.Unlock()
	present := p.items[string(key)]
	if it == nil {
		if present == old {
			p.drop(old)
		}
		return nil
	}
	if present != nil && present.stamp == it.stamp && present.body.lease == it.body.lease {
		it = present
	}
	p.keep(it, generation)
	return it
}

// Delete removes the item under key for every worker. A fill of it that is under way
// serves those who already read it, and is not kept.
func (p *Partition) Delete(key []byte) {
	at := p.place(key)
	if at.shared != nil {
		p.void(at.id, p.depot.Board.Lease(at.id))
		at.shared.Move() // for a fill with no lease, before it can get past the removal
		p.remove(at.id)
		at.shared.Move()
	}
	p.depot.mu.Lock()
	defer p.depot.mu.Unlock()
	p.drop(p.items[string(key)])
	if f := p.fills[string(key)]; f != nil {
		f.withdraw()
	}
}

// Await waits until the holder of key's lease has begun, revised or given up, and returns
// what Get then does: nil or the old item if it gave up. The only error is the context's.
func (p *Partition) Await(ctx context.Context, key []byte) (*Item, error) {
	d := p.depot
	d.mu.RLock()
	f := p.fills[string(key)]
	local := f != nil && f.valid()
	d.mu.RUnlock()
	var err error
	if local {
		err = wait(ctx, f.decided)
	} else if d.Board != nil {
		id := p.place(key).id
		lease, undecided := d.Board.Lease(id), board.Progress{Held: true}
		for err == nil && lease.Progress() == undecided && !p.reap(id, lease) {
			err = wait(ctx, d.watch(lease, undecided))
		}
	}
	if err != nil {
		return nil, err
	}
	return p.Get(key), nil
}

func wait(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
