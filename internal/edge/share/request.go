package share

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// Refusal says why a request is not to be served.
type Refusal uint8

// The refusals.
const (
	Admitted Refusal = iota
	OverRate
	OverMemory
	// Shed is for the tenant that holds most of a worker whose memory is short.
	Shed
)

// Request is a request in a Ledger. The zero Request has not begun.
type Request struct {
	account    *Account
	connection *Connection
	bytes      int64
	// ahead is the part of bytes that HoldAhead has added.
	ahead int64
	// guest is the round of turns that waits for the request, or zero.
	guest uint64
	turn  Turn
	// began is when its own work did, and route the bit of the route that it is for.
	began board.Time
	route uint64
}

// activeGrain is how exact a connection's time of last activity is.
const activeGrain = 50 * time.Millisecond

// Begin charges a request, which holds extra bytes besides the usual, to its tenant.
// End must follow, whatever the answer.
func (r *Request) Begin(a *Account, c *Connection, extra int, now board.Time) Refusal {
	l, limits := a.ledger, a.limits.Load()
	if r.Pass(c, now); limits != nil && !a.Spend(1, now) {
		return OverRate
	}
	r.account, r.bytes, r.began = a, requestCharge+int64(extra), now
	a.held.Add(oneRequest + r.bytes)
	l.crowd.note(a, l.total.Add(oneRequest+r.bytes)/oneRequest)
	if l.turns.crowded.Load() {
		r.guest = l.turns.arrive(a, now)
	}
	switch {
	case limits != nil && limits.Memory > 0 && !a.within(now, limits.fitsMemory):
		return OverMemory
	case l.pressure(memory) > ample && !a.makeRoom(memory, c):
		return Shed
	}
	return Admitted
}

// Pass stands for Begin where another worker serves the request. It only keeps the
// connection from seeming idle.
func (r *Request) Pass(c *Connection, now board.Time) {
	r.connection = c
	if c.requests.Add(1); now.Sub(board.Time(c.active.Load())) > activeGrain {
		c.active.Store(int64(now))
	}
}

// Account returns the account that the request is charged to, or nil.
func (r *Request) Account() *Account { return r.account }

// Hold charges the request for more bytes, or for fewer.
func (r *Request) Hold(bytes int) {
	if a := r.account; a != nil {
		r.bytes += int64(bytes)
		a.held.Add(int64(bytes))
		a.ledger.total.Add(int64(bytes))
		r.connection.grew(a, bytes)
	}
}

// End gives back all that the request holds.
func (r *Request) End() {
	if r.connection != nil {
		r.connection.requests.Add(-1)
	}
	a := r.account
	if a == nil {
		return
	}
	a.held.Add(-oneRequest - r.bytes)
	a.ledger.total.Add(-r.bytes)
	if r.ahead != 0 {
		a.ahead.Add(-r.ahead)
	}
	if limits := a.limits.Load(); limits != nil && limits.Memory > 0 {
		a.publish()
	}
	if r.guest != 0 {
		a.ledger.turns.depart(r.guest)
	}
}
