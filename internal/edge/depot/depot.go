// Package depot stores opaque items by tenant, in each worker's memory and on the
// node's disk.
//
//   - What is read is what was written. A full, damaged or missing disk means a miss,
//     or an ErrLost in place of the bytes that cannot be vouched for.
//   - One process at a time fills a key, and the others read the item as it grows. A
//     fill that is cut off is never seen as whole.
//   - A replacement or a Delete is seen by every worker's next Get.
//   - A tenant that takes more memory, disk, leases or descriptors than its part gives
//     way first.
//
// Each item is one file, which gets its name by a rename once it is whole. Nothing is
// synced, and there is no index: checksums find what a crash has torn.
package depot

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Limits on an item.
const (
	MaxKey  = 128 << 10
	MaxMeta = 256 << 10
)

// The sizes that a zero in Options stands for.
const (
	DefaultShare  = 1 << 30
	DefaultMemory = 64 << 20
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
type Options struct {
	// Dir is the node's folder for items, and Board what the processes that use it
	// share. With no Board, this process must be the only one.
	Dir   string
	Board *board.Cache
	// Secret keeps tenants from choosing keys that collide with others' on the Board.
	// Items that were stored under another are not found.
	Secret []byte
	// Size bounds all of Dir, and is half of the disk by default. Share bounds a tenant
	// that has no limit of its own, and Memory this process's copies.
	Size, Share, Memory int64
	// Logger, if set, hears of trouble with the disk.
	Logger *slog.Logger
}

// Depot is one process's handle on the node's cache.
type Depot struct {
	Options

	// mu guards the memory tier, and each partition's items and fills. It comes before
	// a body's lock, and is never held while the disk is used.
	mu         sync.RWMutex
	partitions map[string]weak.Pointer[Partition]
	tier

	// filling is the memory of bodies outside the tier, and files the descriptors that stay open.
	filling, files, mappings allowance
	// calls bounds the threads that wait for the disk, and sweeps the folders being read.
	calls, sweeps chan struct{}

	keeper
	surveying, emptying chore
	// complained is the board.Time of the last line in the log.
	complained atomic.Int64
}

// Open returns a Depot. It touches nothing until a partition is used.
func Open(options Options) *Depot {
	d := &Depot{Options: options}
	d.Share, d.Memory = cmp.Or(d.Share, DefaultShare), cmp.Or(d.Memory, DefaultMemory)
	if d.filling.all = d.Memory / 2; d.Dir == "" {
		d.Board = nil
		return d
	}
	if d.Board == nil {
		d.Board = new(board.Cache)
	}
	d.calls, d.sweeps = make(chan struct{}, maxCalls), make(chan struct{}, maxSweeps)
	d.files.all, d.mappings.all = descriptorLimit()/4, maxMappings
	return d
}

// Partition returns a tenant's part, with a share of limit bytes, or the node's default for 0.
// No share is larger than the node's cache.
func (d *Depot) Partition(tenant string, limit int64) *Partition {
	d.mu.Lock()
	p := d.partitions[tenant].Value()
	if p == nil {
		p = &Partition{shelf: d.shelf(d.tenantID(tenant)), rank: -1}
		if d.partitions == nil {
			d.partitions = map[string]weak.Pointer[Partition]{}
		}
		d.partitions[tenant] = weak.Make(p)
		runtime.AddCleanup(p, d.forget, tenant)
	}
	d.mu.Unlock()
	limit = cmp.Or(limit, d.Share)
	size := cmp.Or(d.Size, limit)
	if d.Size == 0 && d.Dir != "" {
		p.enter()
		disk, _ := d.space() // one that cannot be measured is boundless
		p.leave()
		size = disk.size
	}
	if limit = min(limit, size); p.limit.Swap(limit) > limit && d.Dir != "" {
		p.tend()
	}
	return p
}

func (d *Depot) forget(tenant string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.partitions[tenant].Value() == nil {
		delete(d.partitions, tenant)
	}
}

func (d *Depot) tenantID(tenant string) board.CacheID {
	secret := sha256.Sum256(d.Secret)
	return identify(board.CacheID(secret[:]), []byte(tenant))
}

func identify(owner board.CacheID, key []byte) board.CacheID {
	sum := sha256.Sum256(append(append(make([]byte, 0, 256), owner[:]...), key...))
	return board.CacheID(sum[:])
}

// allowance is something of which a tenant may hold only as much as is left for the
// others, so that no few tenants can use it up.
type allowance struct {
	all   int64
	taken atomic.Int64
}

func (a *allowance) take(own *atomic.Int64, n int64) bool {
	if own.Add(n) > a.all-a.taken.Add(n) {
		a.give(own, n)
		return false
	}
	return true
}

func (a *allowance) give(own *atomic.Int64, n int64) {
	own.Add(-n)
	a.taken.Add(-n)
}
