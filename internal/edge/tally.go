package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/cache"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// CountIn has the tenant's traffic counted in a book. It is called before the tenant serves, if at all.
func (t *Tenant) CountIn(book *tally.Book) {
	t.sheet = book.Sheet(t.owner())
	for _, group := range t.groups {
		group.Sheet = t.sheet
	}
}

// tally adds a finished request to its tenant's traffic.
func (c *call) tally(failure *message.Failure, took time.Duration) {
	sheet := c.tenant.sheet
	if sheet == nil {
		return
	}
	sheet.Add(tally.BytesIn, c.trip.Received)
	sheet.Add(tally.BytesOut, c.client.sent)
	switch c.cached.Result {
	case cache.Hit, cache.Stale, cache.Rescued, cache.Revalidated, cache.Collapsed:
		sheet.Add(tally.CacheHits, 1)
	case cache.Miss:
		sheet.Add(tally.CacheMisses, 1)
	}
	if c.policy != nil {
		c.tallyVerdict(sheet)
	}
	// The length of a stream or a WebSocket is no latency.
	if c.trip.Waiting > 0 {
		took = c.trip.Start.Sub(c.start) + c.trip.Waiting
	}
	sheet.End(c.outcome(failure), took)
}

// hasOriginsStatus reports whether an origin chose the status, if the request did not fail.
func (c *call) hasOriginsStatus() bool {
	return !c.restated && (c.trip.Waiting > 0 || c.cached.Result != 0)
}

func (c *call) outcome(failure *message.Failure) tally.Counter {
	status := c.client.status
	origins := c.hasOriginsStatus()
	switch {
	case failure == nil:
	case failure.Cause == message.ClientGone: // a status that had been sent stays its sender's
		origins = origins && status != failure.Cause.Status()
	case status < 400:
		status, origins = failure.Cause.Status(), false // the response was cut off
	default:
		origins = false
	}
	switch {
	case status < 400:
		return tally.Served
	case status < 500 && origins:
		return tally.Origin4xx
	case status < 500:
		return tally.Edge4xx
	case origins:
		return tally.Origin5xx
	}
	return tally.Edge5xx
}

func (c *call) tallyVerdict(sheet *tally.Sheet) {
	var counter tally.Counter
	event, _ := c.verdict()
	switch event {
	case board.WAFBlocked, board.WAFRedirected:
		counter = tally.Blocked
	case board.WAFChallenged:
		counter = tally.Challenged
	case board.WAFDetected:
		counter = tally.Detected
	default:
		return
	}
	found := &c.guard.Finding
	sheet.Block(counter, found.Rule, func() wire.BlockedRequest {
		return wire.BlockedRequest{
			Time: c.start, Verdict: verdictNames[event], Rule: found.Rule, Message: found.Message, Field: found.Field,
			Method: string(c.request.Method), Host: string(c.host), Path: string(c.rawPath()),
			Client: c.clientAddress().String(), RequestID: string(c.client.id),
		}
	})
}

// OriginHealth returns the node's view of each origin of each group, if the tenant is in that life.
func (t *Tenant) OriginHealth(life uint64, evidence origin.Evidence) (list []wire.OriginHealth) {
	if life != t.image.Life() {
		return nil
	}
	for _, group := range t.groups {
		list = append(list, group.Health(t.owner(), evidence, time.Now())...)
	}
	return list
}

func (t *Tenant) owner() tally.Owner { return tally.Owner{Tenant: t.name, Life: t.image.Life()} }
