package cache

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// refresh fetches the response in the background, unless that is under way.
func (x *Exchange) refresh() {
	if x.Store.orphans.Load() >= maxOrphans {
		return
	}
	t := x.topicOf(x.key)
	if f, created := x.Store.join(t, func() *fetch { return x.newFetch(t) }); created {
		f.background = true
		f.start(x.Owner)
		f.leave()
	}
}

// useOrigin begins a fetch or waits for one. If that does not answer the request, it is
// time to look again.
func (x *Exchange) useOrigin() (done bool, failure *message.Failure) {
	if x.ask.OnlyIfCached() {
		x.Status = Status{Result: Miss, detail: "only-if-cached"}
		return true, errNotCached
	}
	x.Status = Status{Result: Miss, forwarded: x.absence}
	x.dropPurgedFill()
	t := x.topicOf(x.key)
	known := x.Store.obstacles(t)
	hopeless := known&endless != 0 && !x.ask.Ranged || known&badRanges != 0 && x.ask.Ranged
	if x.entry == nil && (hopeless || x.Trip.Request.Is("HEAD")) {
		return true, x.pass()
	}
	create := func() *fetch {
		f := x.newFetch(t)
		f.verbatim = known&unshared != 0 && x.entry == nil
		return f
	}
	// A response that must be validated for each request is of no use to one that waits.
	alone := x.alone || x.waits >= maxWaits || known&unshared != 0 || x.ask.Insists() || x.entry != nil && !x.entry.Reusable(&x.Policy.Overrides)
	o, failure := x.await(t, alone, create)
	if failure != nil {
		return true, failure
	}
	if x.fetch != nil && o.kind != moved && o.kind != unmoved {
		return x.lead(o)
	}
	x.leave()
	x.waits++
	return x.follow(t, o)
}

// dropPurgedFill frees the key of a response that was purged while it was being stored.
func (x *Exchange) dropPurgedFill() {
	if x.seen == nil || x.spared(x.seen) {
		return
	}
	if _, whole := x.item.Length(); !whole {
		x.Store.drop(x.key, x.seen)
	}
}

// lead acts on the outcome of the request's own fetch.
func (x *Exchange) lead(o *outcome) (done bool, failure *message.Failure) {
	x.Status.answer, x.session, x.now = o.status, o.session, time.Now()
	switch o.kind {
	case stored, validated:
		if x.Status.stored = o.kind == stored; o.kind == validated {
			x.Status.Result = Revalidated
		}
		if done, failure = x.reply(o.item, o.entry); !done {
			x.leave()
			x.alone = true
		}
		return done, failure
	case failed, erred:
		if done, failure = x.rescue(o); done {
			return true, failure
		}
		if o.failure == errBroken {
			return true, x.Skip()
		}
		if o.kind == failed {
			return true, o.failure
		}
	}
	if x.fetch == nil || o.kind == declined || x.Trip.Request.Is("HEAD") {
		return true, x.pass()
	}
	return true, x.passOn(o)
}

// follow acts on the outcome of another request's fetch.
func (x *Exchange) follow(t topic, o *outcome) (done bool, failure *message.Failure) {
	switch o.kind {
	case stored, moved:
	case validated:
		x.alone = !o.shared
	case unmoved:
		// Another worker's fetch stored nothing. If the origin failed, one request will tell.
		if x.alone = x.entry == nil || !x.ask.TakesOnError(&x.entry.Terms, &x.Policy.Overrides, x.now); x.alone {
			x.Store.notePass(t, unshared, briefPass)
		}
	case failed, erred:
		if done, failure = x.rescue(o); done {
			return true, failure
		}
		if o.kind == failed && concernsAll(o.failure) {
			x.Status.Result = Collapsed
			return true, o.failure
		}
		x.alone = true
	default:
		x.alone = true
	}
	return false, nil
}

// concernsAll reports whether a failure owes nothing to the request that met it, or is
// too slow to meet again.
func concernsAll(failure *message.Failure) bool {
	return failure.Retry == message.Always || failure.Cause == message.ResponseTimeout
}

// rescue answers with a stored response in place of the origin's error, if that is allowed.
func (x *Exchange) rescue(o *outcome) (done bool, failure *message.Failure) {
	if x.entry == nil {
		return false, nil
	}
	x.lookUp() // it may have been purged meanwhile
	if x.now = time.Now(); x.entry == nil || !x.ask.TakesOnError(&x.entry.Terms, &x.Policy.Overrides, x.now) {
		return false, nil
	}
	x.leave()
	before := x.Status
	x.Status = Status{Result: Rescued, forwarded: before.forwarded, answer: o.status, detail: "stale-if-error"}
	if done, failure = x.reply(x.item, x.entry); !done {
		x.Status = before
	}
	return done, failure
}
