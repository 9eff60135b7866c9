package edge

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file describes requests: to those who tail their tenant, and among its recent errors.

// Tails is a worker's way to those who tail its tenants.
type Tails interface {
	// Watches returns a tenant's, which are not to be changed, and the version of the board's bulletin.
	Watches(tenant string, life uint64) (watches []wire.Watch, version uint32)
	// Backlog returns where their requests go.
	Backlog() *backlog.Requests
}

// A worker keeps so many of a tenant's errors a second, in its ring and in the node's overflow:
// those with a status of 500 or more, and as many others. The rest of a flood costs nothing.
const ringRate, overflowRate = 1000, 100

// tenantTails is a Tenant's.
type tenantTails struct {
	// unwatched is the last version of the board's watches to have had none of the tenant's.
	unwatched                 atomic.Uint32
	serverErrors, otherErrors throttle
}

// Life returns the wire.Entry.Life of the tenant.
func (t *Tenant) Life() uint64 { return t.image.Life() }

// watches returns those of the request's tenant. While it has none, that costs a comparison.
func (c *call) watches() []wire.Watch {
	s, t := c.server, c.tenant
	if s.Tails == nil || s.Board.Watches.Version() == t.unwatched.Load() {
		return nil
	}
	watches, version := s.Tails.Watches(t.name, t.Life())
	if len(watches) == 0 {
		t.unwatched.Store(version)
	}
	return watches
}

// tell gives a finished request to the watches that select it, as far as their rates allow.
func (c *call) tell(watches []wire.Watch, failure *message.Failure, took time.Duration) {
	record, whole, waiting := c.outline(failure, took), false, c.server.Tails.Backlog()
	for i := range watches {
		if w := &watches[i]; w.Filter.Selects(&record) && waiting.Allow(w.ID, &record) {
			if !whole {
				c.explainRecord(&record, failure, took)
				c.completeRecord(&record)
				whole = true
			}
			waiting.Put(w.ID, &record)
		}
	}
}

// recordError keeps a request among its tenant's recent errors. A nil failure is a status that was passed on.
func (c *call) recordError(failure *message.Failure, took time.Duration) {
	s, t := c.server, c.tenant
	kind := &t.otherErrors
	if c.client.status >= 500 {
		kind = &t.serverErrors
	}
	// By their ends, since a slow request's start would begin the second's count again.
	ended := c.start.Add(took)
	number := kind.next(ended)
	// A scanner's blocks would push the errors that matter out of the tenant's ring.
	inRing := number <= ringRate && (failure == nil || failure != c.block || t.recorded.allows(ended, 1))
	inOverflow := number <= overflowRate && s.Board != nil
	if !inRing && !inOverflow {
		return
	}
	record := c.outline(failure, took)
	c.explainRecord(&record, failure, took)
	kept := recent.Encode(&t.packed, &record)
	if inRing {
		kept.AddTo(s.Errors)
	}
	if inOverflow {
		kept.Spill(s.Board)
	}
}

// outline returns what filters look at. Its texts last only as long as the request.
func (c *call) outline(failure *message.Failure, took time.Duration) wire.RequestRecord {
	r := wire.RequestRecord{
		Time: c.start.UTC().Truncate(time.Microsecond), RequestID: contract.View(c.client.id), TraceID: c.traceID(),
		Worker: c.server.Seat, ClientIP: c.clientAddress().String(),
		Method: contract.View(c.request.Method), Host: contract.View(c.host), Path: contract.View(c.rawPath()),
		Status: c.client.status, TotalMS: milliseconds(took), Life: c.tenant.Life(),
	}
	switch {
	case failure != nil:
		r.Cause, r.Culprit = failure.Cause.String(), failure.Cause.Culprit().String()
	case r.Status < 500 || c.maintenance:
	case c.hasOriginsStatus():
		r.Cause, r.Culprit = wire.OriginResponse, message.Origin.String()
	default:
		r.Cause, r.Culprit = wire.TenantResponse, message.TenantConfig.String()
	}
	return r
}

// explainRecord adds the rest of what the recent errors keep.
func (c *call) explainRecord(r *wire.RequestRecord, failure *message.Failure, took time.Duration) {
	switch {
	case failure != nil:
		r.Detail = failure.Detail()
	case r.Cause == wire.OriginResponse:
		r.Detail = "the origin itself answered " + strconv.Itoa(r.Status)
	case r.Cause == wire.TenantResponse:
		r.Detail = "a route, a rule or an action answered " + strconv.Itoa(r.Status)
	}
	r.Origin, r.Attempts, r.ConnectMS, r.Cache = contract.View(c.trip.Origin), c.trip.Attempts, milliseconds(c.trip.Connecting), c.cached.Result.String()
	if event, reached := c.verdict(); reached {
		if r.WAF = verdictNames[event]; c.policy != nil {
			r.WAFRule = c.guard.Rule
		}
	}
	times, next := c.phases(took), phase.Route
	for _, ms := range r.Phases.All() {
		*ms = milliseconds(times[next].Took)
		next++
	}
}

// completeRecord adds what only a tail shows, and makes the record outlast its request.
func (c *call) completeRecord(r *wire.RequestRecord) {
	r.Protocol, r.BytesIn, r.BytesOut = "HTTP/"+c.version().String(), c.trip.Received, c.client.sent
	if c.routed {
		r.Route, r.Rules, r.Actions = contract.View(c.route.Name()), contract.View(c.appendMatched(nil)), contract.View(c.appendRuns(nil))
	}
	backlog.ClipRequest(r)
}
