package share

import (
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// A route is costly once a request has spent costlyAfter in the edge's own work,
	// and until pardonAfter in a row have not. The clock also runs while the process
	// does not, so a mark can be wrong: it costs only those few turns.
	costlyAfter = 2 * time.Millisecond
	pardonAfter = 16
	// Routes whose numbers are alike in routeMask share a mark.
	routeMask = 63
)

// costs is what is known of the cost of an account's requests.
type costs struct {
	// working is the Time at which the work under way began, with its route in the low bits.
	working atomic.Int64
	// costly has a bit for each route whose requests take turns.
	costly    atomic.Uint64
	probation atomic.Int32
	// crowdingUntil is the Time up to which all requests take turns, for their number.
	crowdingUntil atomic.Int64
}

func (c *costs) mark(route uint64) {
	c.probation.Store(pardonAfter)
	c.costly.Or(route)
}

// MayWait reports whether some of the tenant's requests take turns. If so, Await is next.
func (r *Request) MayWait() bool {
	a := r.account
	// Go interrupts work after 10 ms, so a whole burst could start before its first has ended.
	if working := a.working.Load(); working != 0 && r.began.Sub(board.Time(working)) > costlyAfter {
		a.mark(1 << (working & routeMask))
	}
	return a.costly.Load() != 0 || int64(r.began) < a.crowdingUntil.Load()
}

// Await waits for a turn, if requests for this route take them, and returns how long
// that took. It reports false where the request is shed.
func (r *Request) Await(route int, kind Kind) (waited time.Duration, ok bool) {
	a := r.account
	if a.costly.Load()&(1<<(route&routeMask)) == 0 && int64(r.began) >= a.crowdingUntil.Load() {
		return 0, true
	}
	if r.guest != 0 { // it cannot end before the round does
		a.ledger.turns.depart(r.guest)
		r.guest = 0
	}
	if r.turn, ok = a.Take(kind); ok {
		r.began = r.turn.began
	}
	return r.turn.Waited, ok
}

// Work says that the request's own work on a route begins. Until Rest, it does not
// wait for a client or an origin.
func (r *Request) Work(route int) {
	if r.account != nil {
		r.route = 1 << (route & routeMask)
		r.account.working.Store(int64(r.began)&^routeMask | int64(route&routeMask))
	}
}

// Rest ends the request's work and its turn, if it has them.
func (r *Request) Rest() {
	a := r.account
	if r.turn.End(); r.route == 0 {
		return
	}
	a.working.Store(0)
	switch {
	case board.Now().Sub(r.began) > costlyAfter:
		a.mark(r.route)
	case a.costly.Load()&r.route != 0 && a.probation.Add(-1) <= 0:
		a.costly.And(^r.route)
	}
}
