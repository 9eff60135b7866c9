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
	select {
	case a.gate <- struct{}{}:
		return true
	case <-time.After(bulkWait):
		return false
	}
}

// bulkWait is how long such work waits to begin.
const bulkWait = 10 * time.Second

// EndBulk ends what BeginBulk began.
func (a *Account) EndBulk() { <-a.gate }
