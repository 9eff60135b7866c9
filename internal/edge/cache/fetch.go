package cache

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// kind is what became of a fetch, as far as its head.
type kind uint8

const (
	// failed has no response, and erred one with a server's error.
	failed kind = iota
	erred
	stored
	// validated is a 304 for the stored response.
	validated
	// passing is for the request that began the fetch, and no other.
	passing
	// declined answers a range that the cache made up, and so no request.
	declined
	// changed is not the version of which a part was wanted.
	changed
	// With moved and unmoved the origin was not asked, since another fetch had the lease.
	// That one stored something, or did not.
	moved
	unmoved
)

// outcome does not change once it is published.
type outcome struct {
	kind    kind
	status  int
	failure *message.Failure
	// item and entry answer the request that began the fetch, and others too if shared.
	item   *depot.Item
	entry  *entry
	shared bool
	// session is the affinity cookies for that request.
	session message.Header
	// response is one that is passing, and is valid until that request leaves. validators
	// are its own, if the request's conditions have yet to be tested on it.
	response   *message.Response
	validators *spec.Validators

	origin             []byte
	attempts           int
	began              time.Time
	connecting, waited time.Duration
}

// fetch is one trip to the origin, on a goroutine of its own. It is the trip's Responder.
type fetch struct {
	errand
	trip origin.Trip
	// collapsing says that it is in the Store's flights, and asks only with the lease on its
	// key. background says that no request ever waited for it.
	collapsing, background bool
	lease                  *depot.Fill

	outcome   outcome
	published bool
	answered  chan struct{}
	interim   chan *message.Response
	waiters   atomic.Int32
	// The request that began it offers its client on loans, and closes left when it goes.
	loans chan *loan
	left  chan struct{}
	loan  *loan
	// window, unless nil, is the part of a passing response that its request asked for.
	window *spec.Span
	// failure is the origin's, and is set before done is closed.
	failure *message.Failure
	done    chan struct{}

	filling
	orphanage

	mu sync.Mutex
	// watcher is the trip's.
	watcher sock.Watcher
	ctx     context.Context
	stop    context.CancelFunc
}

var (
	errBroken   = &message.Failure{Cause: message.SwitchedOff, Hint: "the cache failed"}
	errUnwanted = message.Refusal(message.ClientGone, "nobody wants the response")
)

func (f *fetch) start(owner Owner) {
	f.trip.Request.Header = f.header()
	owner.Go(f.run)
}

func (f *fetch) run() {
	failure := errBroken // as a panic leaves it
	defer func() { f.finish(failure) }()
	if f.collapsing && !f.claim() {
		failure = nil
		return
	}
	f.ask.Read(f.asked, false)
	f.trip.Start = time.Now()
	failure = f.origin.Forward(&f.trip)
}

// claim takes the lease on what is to be fetched. It reports false, having published why,
// if another has fetched it or is about to.
func (f *fetch) claim() bool {
	partition, key := f.store.partition, f.key
	if f.part != nil {
		key = chunkKey(f.part.body, f.sent.First/f.store.chunk)
	}
	if f.lease = partition.Claim(key); f.lease == nil {
		_, _ = partition.Await(f.ctx, key) // if it is cancelled, nobody waits
	}
	var news bool
	if f.part != nil {
		news = partition.Get(key) != nil
	} else {
		_, current := f.store.get(key)
		news = !current.sameAs(f.seen) && (current != nil || f.oldItem != nil)
	}
	switch {
	case news:
		f.publish(outcome{kind: moved})
	case f.lease == nil:
		f.publish(outcome{kind: unmoved})
	}
	return !f.published
}

// publish tells those who wait. A lease that has not been put to use ends first.
func (f *fetch) publish(o outcome) {
	if f.lease != nil {
		f.lease.Abort()
	}
	t := &f.trip
	o.origin, o.attempts, o.began, o.connecting, o.waited = t.Origin, t.Attempts, t.Start, t.Connecting, t.Waiting
	if f.outcome, f.published, f.lease = o, true, nil; f.collapsing {
		f.store.land(f)
	}
	close(f.answered)
}

// finish follows the trip, whatever became of it.
func (f *fetch) finish(failure *message.Failure) {
	defer close(f.done)
	switch {
	case failure == nil:
	case errors.Is(failure, errMismatch):
		f.failure = &message.Failure{Cause: message.BadResponse, Err: errMismatch}
	case !errors.Is(failure, errEnough):
		f.failure = failure
	}
	if !f.published {
		f.publish(outcome{kind: failed, failure: cmp.Or(f.failure, errUnwanted)})
	}
	byOrigin := f.failure != nil && f.failure.Cause.Culprit() != message.Client
	f.endFilling(byOrigin)
	f.endOrphanage()
	f.store.weigh()
	if f.stop(); f.background && f.trip.Attempts > 0 && (f.failure == nil || byOrigin) {
		f.store.keeper.Refreshed(byOrigin || spec.IsError(f.outcome.status))
	}
}

// borrow waits for the request that began the fetch to lend its client.
func (f *fetch) borrow() error {
	select {
	case f.loan = <-f.loans:
		return nil
	case <-f.left:
		return errEnough
	}
}
