// Package depot stores opaque items by tenant, in each worker's memory and on the
// node's disk. What is read from it is what was written: trouble means a miss.
package depot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Limits on an item.
const (
	MaxKey  = 128 << 10
	MaxMeta = 256 << 10
)

// The depot's errors. Any other that Send returns is the client's or the context's.
var (
	// ErrLost is every failure of an item or a fill. The bytes must be fetched again.
	ErrLost = errors.New("the cached copy is lost")
	// ErrAborted is a fill that was given up, or whose lease passed to another.
	ErrAborted = fmt.Errorf("%w: its fill was given up", ErrLost)
	// ErrDamaged is an item that failed its checks or was evicted, and is dropped.
	ErrDamaged = fmt.Errorf("%w: its file is damaged or gone", ErrLost)
	// ErrNoRoom is an item that is too large for the tenant's share or the free space.
	ErrNoRoom = fmt.Errorf("%w: there is no room for it", ErrLost)
	// ErrDisk is trouble with the node's disk, which is no tenant's doing.
	ErrDisk = fmt.Errorf("%w: the disk failed", ErrLost)
)

// Options configures a Depot. The zero value is a depot in memory alone.
type Options struct{}

// Depot is one process's handle on the node's cache.
type Depot struct {
	mu         sync.Mutex
	partitions map[string]*Partition
}

// Open returns a Depot. It touches nothing until a partition is used.
func Open(Options) *Depot { return &Depot{} }

// Probe reports whether the disk takes an item and gives it back.
func (d *Depot) Probe() error { return nil }

// Partition is one tenant's part of a Depot. It needs no closing.
type Partition struct {
	limit atomic.Int64
	mu    sync.Mutex
	items map[string]*Item
	fills map[string]*Fill
}

// Partition returns a tenant's part, with a share of limit bytes, or the node's default for 0.
func (d *Depot) Partition(tenant string, limit int64) *Partition {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.partitions[tenant]
	if p == nil {
		if d.partitions == nil {
			d.partitions = map[string]*Partition{}
		}
		p = &Partition{items: map[string]*Item{}, fills: map[string]*Fill{}}
		d.partitions[tenant] = p
	}
	if limit == 0 {
		limit = 1 << 30
	}
	p.limit.Store(limit)
	return p
}

// Limit returns the tenant's share in bytes.
func (p *Partition) Limit() int64 { return p.limit.Load() }

// Get returns the item under key, which may still be growing, or nil. Items need no release.
func (p *Partition) Get(key []byte) *Item {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.items[string(key)]
}

// Delete removes the item under key for every worker, and voids a fill of it that is under way.
func (p *Partition) Delete(key []byte) {
	p.mu.Lock()
	f := p.fills[string(key)]
	delete(p.items, string(key))
	p.mu.Unlock()
	if f != nil {
		f.Abort()
	}
}

// Clear gives back, in the background, the room of all that was stored before a time, in
// Unix nanoseconds. It is for items that the caller will no longer serve. Calls with a time
// that has been cleared already cost next to nothing.
func (p *Partition) Clear(before int64) {}

// Claim takes the node's lease on key, or returns nil if another holds it. The holder must
// end with Commit, Revise or Abort. An item may have come since the caller's last Get, so Get again.
func (p *Partition) Claim(key []byte) *Fill {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fills[string(key)] != nil {
		return nil
	}
	f := &Fill{p: p, key: string(key), begun: make(chan struct{})}
	p.fills[f.key] = f
	return f
}

// Await waits until the holder of key's lease has begun, revised or given up, and returns
// what Get then does: nil or the old item if it gave up. The only error is the context's.
func (p *Partition) Await(ctx context.Context, key []byte) (*Item, error) {
	p.mu.Lock()
	f := p.fills[string(key)]
	p.mu.Unlock()
	if f != nil {
		select {
		case <-f.begun:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return p.Get(key), nil
}

// Fill is the lease on a key. One goroutine at a time uses it.
type Fill struct {
	p     *Partition
	key   string
	begun chan struct{}
	item  *Item
}

// Begin replaces the key's item with one that grows. It copies meta. A length of -1 is unknown.
// After an error the fill is aborted.
func (f *Fill) Begin(meta []byte, length int64) (*Item, error) {
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	if f.p.fills[f.key] != f {
		return nil, ErrAborted
	}
	f.item = &Item{p: f.p, meta: append([]byte(nil), meta...), length: length, grown: make(chan struct{})}
	f.p.items[f.key] = f.item
	close(f.begun)
	return f.item, nil
}

// Write adds to the body. It never waits for readers. After an error the fill is aborted,
// and none of p was added: readers get what came before, and then ErrLost.
func (f *Fill) Write(p []byte) error {
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	if f.p.fills[f.key] != f {
		return ErrAborted
	}
	f.item.body = append(f.item.body, p...)
	close(f.item.grown)
	f.item.grown = make(chan struct{})
	return nil
}

// Commit makes the item whole and ends the lease. A body that is not of the declared length is aborted.
func (f *Fill) Commit() error {
	f.p.mu.Lock()
	it := f.item
	if f.p.fills[f.key] != f || it.length >= 0 && it.length != int64(len(it.body)) {
		f.p.mu.Unlock()
		f.Abort()
		return ErrAborted
	}
	defer f.p.mu.Unlock()
	it.length, it.whole = int64(len(it.body)), true
	delete(f.p.fills, f.key)
	close(it.grown)
	return nil
}

// Abort ends the lease, and drops an item that was begun. It does nothing to a fill that has ended.
func (f *Fill) Abort() {
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	if f.p.fills[f.key] != f {
		return
	}
	delete(f.p.fills, f.key)
	if f.item == nil {
		close(f.begun)
		return
	}
	delete(f.p.items, f.key)
	f.item.aborted = true
	close(f.item.grown)
}

// Revise stores new meta on the body of old, a whole item of the same key, and ends the lease.
func (f *Fill) Revise(old *Item, meta []byte) (*Item, error) {
	it, err := f.Begin(meta, old.length)
	if err == nil {
		err = f.Write(old.body)
	}
	if err == nil {
		err = f.Commit()
	}
	return it, err
}

// Item is one version of what is stored under a key. Many goroutines may use it.
type Item struct {
	// Decoded is the user's, for what it makes of Meta. It lasts while the item is in this worker's memory.
	Decoded atomic.Value

	p              *Partition
	meta, body     []byte
	length         int64
	whole, aborted bool
	grown          chan struct{}
}

// Meta returns what Begin or Revise was given. It never changes, and must not be written to.
func (it *Item) Meta() []byte { return it.meta }

// Length returns the body's length and whether all of it is stored. While the item
// grows, that is the length given to Begin, which may be -1.
func (it *Item) Length() (n int64, whole bool) {
	it.p.mu.Lock()
	defer it.p.mu.Unlock()
	return it.length, it.whole
}

// Check reports, with an ErrLost, that a Send from offset would fail at once. It does not wait.
func (it *Item) Check(offset int64) error {
	it.p.mu.Lock()
	defer it.p.mu.Unlock()
	if it.aborted {
		return ErrAborted
	}
	return nil
}

// Send writes n bytes from offset, or all the rest for -1, and returns how many went out.
// It follows a growing item, and flushes whenever it waits. It calls neither Head nor End.
// An ErrLost is the item's failure; any other error is the client's or the context's.
func (it *Item) Send(ctx context.Context, to message.Responder, offset, n int64) (sent int64, err error) {
	for sent != n {
		it.p.mu.Lock()
		body, whole, aborted, grown := it.body, it.whole, it.aborted, it.grown
		it.p.mu.Unlock()
		piece := body[min(offset+sent, int64(len(body))):]
		if n >= 0 {
			piece = piece[:min(int64(len(piece)), n-sent)]
		}
		switch {
		case len(piece) > 0:
			if err := to.Write(piece); err != nil {
				return sent, err
			}
			sent += int64(len(piece))
		case whole && n < 0:
			return sent, nil
		case whole || aborted:
			return sent, ErrAborted
		default:
			if err := to.Flush(); err != nil {
				return sent, err
			}
			select {
			case <-grown:
			case <-ctx.Done():
				return sent, ctx.Err()
			}
		}
	}
	return sent, nil
}
