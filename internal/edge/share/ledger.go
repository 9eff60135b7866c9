// Package share divides one worker among its tenants, and holds each to its limits.
//
// A tenant may use all that is idle. Costly work is done one piece at a time, and
// next for the tenant that has had least. When descriptors or memory are nearly gone,
// the tenant that holds most gives way. Nothing is refused to a tenant that is alone
// and within the worker's means, however slow the machine.
package share

import (
	"container/list"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/bulkhead/bulkhead/internal/board"
)

// What work is charged, in bytes. These follow the buffers and stacks that it can hold.
const (
	plainCharge   = 8 << 10
	secureCharge  = 24 << 10
	requestCharge = 24 << 10
	// StreamCharge is for each body that is too large to pass in one piece.
	StreamCharge = 128 << 10
)

// tally is bytes in its low bits and requests in its high ones, so that one atomic
// addition changes both.
type tally struct{ atomic.Int64 }

const oneRequest = 1 << 40

func (t *tally) bytes() int64    { return t.Load() & (oneRequest - 1) }
func (t *tally) requests() int64 { return t.Load() / oneRequest }

// Ledger is what one worker's tenants hold. It is safe for concurrent use.
type Ledger struct {
	means  Means
	quotas *board.Quotas
	// descriptors counts sockets: to clients, to origins, to other workers and for DNS.
	descriptors atomic.Int64
	// total's requests count those ever begun, and wrap round.
	total tally
	spare atomic.Pointer[func() bool]
	turns turns
	crowd crowd
	heavy chan struct{}

	// Unnamed holds the connections whose tenant is not known.
	Unnamed *Account

	mu       sync.Mutex
	accounts map[string]weak.Pointer[Account]
	// holders are the accounts that have connections.
	holders  map[*Account]struct{}
	heaviest [resources]verdict
}

// NewLedger returns the ledger of a worker. Without quotas, no limit is enforced.
func NewLedger(means Means, quotas *board.Quotas) *Ledger {
	l := &Ledger{means: means, quotas: quotas, accounts: map[string]weak.Pointer[Account]{}, holders: map[*Account]struct{}{}}
	l.heavy = make(chan struct{}, max(means.Memory/heavyMemory, minHeavy))
	l.Unnamed, l.crowd.sample = &Account{ledger: l}, l.sample
	return l
}

// Opened counts descriptors that are not clients' connections, or with a negative
// number stops counting them. A nil Ledger counts nothing.
func (l *Ledger) Opened(count int) {
	if l != nil {
		l.descriptors.Add(int64(count))
	}
}

// SetSpare names a function that closes a descriptor which nobody is using, if there is one.
func (l *Ledger) SetSpare(closeOne func() bool) { l.spare.Store(&closeOne) }

// Account is one tenant's part of a Ledger, over all its versions.
type Account struct {
	ledger *Ledger
	name   string
	// held's requests count those in flight.
	held    tally
	lookups atomic.Int32
	limited
	costs
	debt
	bulk
	queue

	// connections has each *Connection, and is guarded by the ledger's lock.
	connections list.List
}

// Account returns a tenant's account, which lasts while anything refers to it.
func (l *Ledger) Account(tenant string) *Account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[tenant].Value()
	if a == nil {
		a = &Account{ledger: l, name: tenant}
		l.accounts[tenant] = weak.Make(a)
		runtime.AddCleanup(a, l.forget, tenant)
	}
	return a
}

func (l *Ledger) forget(tenant string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[tenant].Value() == nil {
		delete(l.accounts, tenant)
	}
}

// maxLookups bounds the DNS lookups that one tenant has started and that have not ended.
const maxLookups = 8

// lookupDescriptors is what a lookup opens: a socket for each family of addresses.
const lookupDescriptors = 2

// BeginLookup reports whether the tenant may start a DNS lookup, which EndLookup
// must then follow. A nil Account always may.
func (a *Account) BeginLookup() bool {
	if a == nil {
		return true
	}
	if a.lookups.Add(1) > maxLookups || !a.MayOpen() {
		a.lookups.Add(-1)
		return false
	}
	a.ledger.Opened(lookupDescriptors)
	return true
}

// EndLookup ends what BeginLookup began.
func (a *Account) EndLookup() {
	if a != nil {
		a.lookups.Add(-1)
		a.ledger.Opened(-lookupDescriptors)
	}
}
