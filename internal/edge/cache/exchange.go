package cache

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
	"github.com/bulkhead/bulkhead/internal/match"
)

// A request waits for at most maxWaits fetches of others, and looks up at most maxRounds times.
const maxWaits, maxRounds = 3, 6

var errNotCached = message.Refusal(message.NotCached, "the request is only-if-cached, and nothing is")

// Order is a request for the cache.
type Order struct {
	Store  *Store
	Policy *Policy
	// Trip is ready for Origin. It comes to describe the fetches that the request began.
	Trip   *origin.Trip
	Origin Origin
	Owner  Owner
	// Host is canonical, and Path is the client's, as it was sent.
	Host, Path []byte
	// Certified says that the client has shown a certificate.
	Certified bool
	// Subject is needed if the Policy UsesVariables.
	Subject *match.Subject
	// Crumb may be nil.
	Crumb *board.Crumb
}

// Exchange takes requests through the cache, one at a time. Its scratch space makes a hit
// allocate nothing. Its user sets Order, calls Serve or Skip, and then Reset.
type Exchange struct {
	Order
	progress

	query                     spec.Query
	url, scope, variant, slot []byte
	header                    message.Header
	text                      []byte
}

type progress struct {
	// Status is what has been done so far.
	Status Status

	client     message.Responder
	ask        spec.Ask
	authorized bool
	names      [][]byte
	now        time.Time

	// key is where the response belongs. item and seen are what was there at mark.
	key  []byte
	mark purge.Mark
	item *depot.Item
	seen *entry
	// entry is seen, if that is for this request. If not, absence says why.
	entry   *entry
	absence string

	// fetch is the one that the request began, until it leaves it. session is the
	// affinity cookies that came of that.
	fetch   *fetch
	session message.Header
	vigil   *vigil
	// waits counts the fetches of others that it has waited for, and alone means that it waits for no more.
	waits int
	alone bool

	relay    relay
	response message.Response
}

// Reset ends a request, however far it came.
func (x *Exchange) Reset() {
	if x.leave(); x.vigil != nil {
		x.client.Watch(nil)
		x.vigil.end()
	}
	if x.Status.Result != 0 {
		x.Store.counters.Events[results[x.Status.Result].event].Add(1)
	}
	if x.client != nil {
		x.Trip.Client = x.client
	}
	x.Order, x.progress = Order{}, progress{}
}

// Untouched reports whether Skip can still follow a Serve that has panicked.
func (x *Exchange) Untouched() bool {
	return x.response.Status == 0 && x.relay.x == nil && x.Status.Result != Bypass
}

// Skip forwards the request, and does nothing with the store.
func (x *Exchange) Skip() *message.Failure {
	if x.leave(); x.client == nil {
		x.client = x.Trip.Client
	}
	x.Status = Status{Result: Bypass, forwarded: "bypass", detail: "switched-off"}
	return x.pass()
}

// Serve answers the request. After a failure the client has had no final head, unless it
// has had part of the response too.
func (x *Exchange) Serve() *message.Failure {
	request := &x.Trip.Request
	x.client, x.now = x.Trip.Client, x.Trip.Start
	switch string(request.Method) {
	case "GET", "HEAD":
	case "OPTIONS", "TRACE", "QUERY":
		return x.bypass("method")
	default:
		x.relay.unsafe = !request.Header.IsGRPC()
		return x.bypass("method")
	}
	switch x.ask.Read(request.Header, x.Policy.obeyClients); {
	case x.ask.Bypass || request.Body != nil || len(request.Upgrade) > 0:
		return x.bypass("bypass")
	case x.ask.NoStore() && !x.ask.OnlyIfCached():
		return x.bypass("request")
	}
	x.identify()
	for range maxRounds {
		x.lookUp()
		if done, failure := x.useStored(); done {
			return failure
		}
		if done, failure := x.useOrigin(); done {
			return failure
		}
		x.now = time.Now()
	}
	return x.pass()
}

func (x *Exchange) bypass(why string) *message.Failure {
	x.Status = Status{Result: Bypass, forwarded: why}
	return x.pass()
}

// useStored answers with the entry that was found, if it is good enough.
func (x *Exchange) useStored() (done bool, failure *message.Failure) {
	e := x.entry
	if e == nil {
		return false, nil
	}
	standing := x.ask.Standing(&e.Terms, &x.Policy.Overrides, x.now)
	switch {
	case x.waits > 0 && (standing == spec.Fresh || e.Reusable(&x.Policy.Overrides) && e.received.After(x.Trip.Start)):
		x.Status = Status{Result: Collapsed, forwarded: x.Status.forwarded}
	case standing == spec.Fresh:
		x.Status = Status{Result: Hit}
	case standing == spec.Tolerated:
		x.Status = Status{Result: Stale}
	case standing == spec.Graced:
		x.Status = Status{Result: Stale, detail: "stale-while-revalidate"}
		x.refresh()
	case standing == spec.Refused:
		x.absence = "request"
		return false, nil
	default:
		x.absence = "stale"
		return false, nil
	}
	if done, failure = x.reply(x.item, e); !done {
		x.lookUp()
		x.entry = nil
	}
	return done, failure
}
