package share

import (
	"sync"
	"sync/atomic"
	"time"
)

// aheadPart is the part of a worker's memory that one tenant may fill with bodies that are read ahead.
const aheadPart = 4

// bulk is an account's large request bodies.
type bulk struct {
	ahead atomic.Int64
	once  sync.Once
	gate  chan struct{}
}

// HoldAhead is Hold for a body that is read ahead. It reports whether the tenant is
// still within its part. The bytes count either way, until the request ends.
func (r *Request) HoldAhead(bytes int) bool {
	a := r.account
	if a == nil {
		return true
	}
	r.Hold(bytes)
	r.ahead += int64(bytes)
	return a.ahead.Add(int64(bytes)) <= a.ledger.means.Memory/aheadPart
}

// BeginBulk waits until the tenant has no other work under way that keeps much memory
// between its turns. It reports false where the work is shed, and otherwise EndBulk must follow.
func (a *Account) BeginBulk() bool {
	a.once.Do(func() { a.gate = make(chan struct{}, 1) })
	return enter(a.gate)
}

func enter(gate chan<- struct{}) bool {
	select {
	case gate <- struct{}{}:
		return true
	case <-time.After(bulkWait):
		return false
	}
}

// bulkWait is how long such work waits to begin.
const bulkWait = 10 * time.Second

// EndBulk ends what BeginBulk began.
func (a *Account) EndBulk() { <-a.gate }

// A worker has room for one piece of heavy work for each heavyMemory of its own, and for at least minHeavy.
const heavyMemory, minHeavy = 128 << 20, 2

// BeginHeavy is for work after BeginBulk that has grown to several MiB, and may take tens. It
// waits for room, which all tenants share in the order that they ask. It reports false where
// the work is shed, and otherwise EndHeavy must follow.
func (a *Account) BeginHeavy() bool { return enter(a.ledger.heavy) }

// EndHeavy ends what BeginHeavy began.
func (a *Account) EndHeavy() { <-a.ledger.heavy }
