package loan

import (
	"sync"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// share counts jobs under way, and the bytes that have come with them.
type share struct{ jobs, bytes int }

// What one owner, one borrower and all together may have. A node's own workers are one borrower.
var (
	ownerRation    = share{64, 16 << 20}
	borrowerRation = share{256, 32 << 20}
	wholeRation    = share{512, 64 << 20}
)

func (s share) plus(more share) share   { return share{s.jobs + more.jobs, s.bytes + more.bytes} }
func (s share) exceeds(most share) bool { return s.jobs > most.jobs || s.bytes > most.bytes }

// rations are a lender's accounts.
type rations struct {
	mu        sync.Mutex
	owners    map[sandbox.Owner]share
	borrowers map[string]share
	whole     share
}

// take adds to the accounts, or else says why not. An owner past its own ration is Busy,
// so that it does not spread to every other node.
func (r *rations) take(borrower string, owner sandbox.Owner, more share) *sandbox.Failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.owners[owner].plus(more).exceeds(ownerRation):
		return sandbox.Fail(sandbox.Busy, "too many of the tenant's runs are waiting for another node's sandbox")
	case r.borrowers[borrower].plus(more).exceeds(borrowerRation), r.whole.plus(more).exceeds(wholeRation):
		return sandbox.Fail(sandbox.Unavailable, "other nodes' sandboxes have no room")
	}
	r.add(borrower, owner, more)
	return nil
}

func (r *rations) release(borrower string, owner sandbox.Owner, held share) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(borrower, owner, share{-held.jobs, -held.bytes})
}

func (r *rations) add(borrower string, owner sandbox.Owner, change share) {
	r.owners, r.borrowers, r.whole = credit(r.owners, owner, change), credit(r.borrowers, borrower, change), r.whole.plus(change)
}

func credit[K comparable](accounts map[K]share, key K, change share) map[K]share {
	if accounts == nil {
		accounts = map[K]share{}
	}
	if accounts[key] = accounts[key].plus(change); accounts[key] == (share{}) {
		delete(accounts, key)
	}
	return accounts
}

func (r *rations) idle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.whole.jobs == 0
}
