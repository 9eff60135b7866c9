// Package purge says which cached responses have been purged.
//
// Nothing walks the cache. Each tenant that has used it has a small file of what was
// purged, and at which Mark. An item carries the Mark from before its origin was asked,
// and is gone if a later record names it. Workers create the files, the agent adds to
// them, and a counter on the board says when to read one again.
//
// Every doubt ends in a miss: a file that is missing or damaged starts a new series of
// marks, in which no earlier item counts. So removing the file purges the tenant, even
// on a full disk, and a tenant without one has nothing to purge.
package purge

import (
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

const (
	// StartHold is how long a node that has just started waits to hear what it missed.
	StartHold = 2 * time.Second
	holdStep  = 2 * time.Millisecond
	// retryEvery is how often a Book tries again for a file that it could not have.
	retryEvery = time.Second
)

// Ledger is one process's view of the node's purges. A nil Ledger spares everything.
type Ledger struct {
	folder string
	board  *board.Purges
}

// Open returns the ledger in a node's data folder. It touches no file.
func Open(data string, purges *board.Purges) *Ledger {
	purges.Opened.CompareAndSwap(0, int64(board.Now()))
	return &Ledger{folder: filepath.Join(data, "purges"), board: purges}
}

// OfLife returns a new view of a tenant's purges, to be kept for as long as the tenant is
// loaded. Tenants that have had one name differ in life, and spare none of each other's items.
func (l *Ledger) OfLife(tenant string, life uint64) *Book {
	if l == nil {
		return nil
	}
	return &Book{ledger: l, tenant: tenant, life: Mark(life << countBits), changes: l.board.Of(tenant)}
}

// Book is one tenant's purges. It is safe for concurrent use, and a nil Book spares
// everything. Its first use reads a file, and on a node that has just started waits for up
// to StartHold. After that, a call costs a few loads while nothing is newly purged.
type Book struct {
	ledger  *Ledger
	tenant  string
	life    Mark
	changes *atomic.Uint32

	reading sync.Mutex
	latest  atomic.Pointer[edition]
}

// edition is the file as it was after the board's counters had summed to changes.
type edition struct {
	record
	changes uint32
	// retry is zero, unless the file could not be had and the record is the Book's own.
	retry board.Time
}

// Mark returns the present. Take it before asking the origin, and store it with the item.
func (b *Book) Mark() Mark {
	if b == nil {
		return 0
	}
	return b.current().mark
}

// Stamp is the Mark of an item in memory, which Keeps moves forward.
type Stamp struct{ mark atomic.Uint64 }

// Set records the Mark at which the item was fetched.
func (s *Stamp) Set(m Mark) { s.mark.Store(uint64(m)) }

// Mark returns the Mark up to which the item is known to be spared.
func (s *Stamp) Mark() Mark { return Mark(s.mark.Load()) }

// Keeps reports whether an item has not been purged, which it checks only once after each
// purge. host is canonical, with no port. path is the client's, as it was sent, and any
// query is ignored.
func (b *Book) Keeps(stamp *Stamp, host, path []byte, tags Tags) bool {
	if b == nil {
		return true
	}
	e, since := b.current(), stamp.Mark()
	if since == e.mark {
		return true
	}
	spared := e.spares(since, host, path, tags)
	if spared {
		stamp.mark.CompareAndSwap(uint64(since), uint64(e.mark))
	}
	return spared
}

func (b *Book) count() uint32 { return b.changes.Load() + b.ledger.board.All.Load() }

func (e *edition) stands(changes uint32) bool {
	return e != nil && e.changes == changes && (e.retry == 0 || board.Now() < e.retry)
}

func (b *Book) current() *edition {
	if e := b.latest.Load(); e.stands(b.count()) {
		return e
	}
	return b.read()
}

func (b *Book) read() *edition {
	b.ledger.awaitVouching()
	b.reading.Lock()
	defer b.reading.Unlock()
	last, next := b.latest.Load(), &edition{changes: b.count()}
	if last.stands(next.changes) {
		return last
	}
	var err error
	if next.record, err = b.ledger.readOrStart(b.tenant); err != nil {
		// A series of the Book's own, which any purge ends.
		next.record, next.retry = newRecord(), board.Now()+board.Time(retryEvery)
		if last != nil && last.changes == next.changes {
			next.record = last.record
		}
	} else {
		next.mark ^= b.life
	}
	if size := len(next.entries); size > 0 {
		meter.Hold(size)
		runtime.AddCleanup(next, meter.Free, size)
	}
	b.latest.Store(next)
	return next
}

func (l *Ledger) awaitVouching() {
	for !l.board.Vouched.Load() && board.Now().Sub(board.Time(l.board.Opened.Load())) < StartHold {
		time.Sleep(holdStep)
	}
}
