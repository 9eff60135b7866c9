package edge

import (
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/ahead"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
)

const (
	// A tenant's requests of over bulky bytes are inspected one at a time.
	bulky = 8 << 10
	// Of all tenants' inspections, only a few at a time go on past heavy bytes of memory.
	heavy = 4 << 20
	// An inspection's first urgentTurns come before the tenant's other work, and the rest among it.
	urgentTurns = 16
)

// inspecting is a call's.
type inspecting struct {
	inspected bool
	// inspector is the turn in hand, which began at turnBegan.
	inspector share.Turn
	turnBegan board.Time
	turns     int
	// abandoned is why the inspection was given up.
	abandoned *message.Failure
	// inspectionMemory is what has been charged for it.
	inspectionMemory int
	// gated says that it has its tenant's room for bulky work, and heavily the worker's for heavy work.
	gated, heavily bool
}

type inspectionScratch struct {
	inspection managed.Inspection
	inspectee  managed.Request
	hidden     []match.Field
}

// inspect puts the request through the managed rules, and leaves their verdict in
// c.inspection. It waits for the rules and the body, and takes turns itself: the caller
// holds none. A failure is the client's doing or the load's, and an error the firewall's own.
func (c *call) inspect(tuning *managed.Tuning) (*message.Failure, error) {
	library := c.managedRules()
	if library.Ready() == nil {
		c.crumb.Enter(board.Waiting)
	}
	set, err := library.Get()
	if err != nil {
		return nil, err
	}
	c.inspected, c.inspectee = true, managed.Request{Subject: c.subject(), Hidden: c.hiddenFields(), URL: c.request.URL}
	if failure := c.readForInspection(tuning); failure != nil {
		return failure, nil
	}
	if account := c.charge.Account(); account != nil {
		if c.isBulky() {
			if c.crumb.Enter(board.Waiting); !account.BeginBulk() {
				return errShed, nil
			}
			c.gated = true
			defer func() {
				if account.EndBulk(); c.heavily {
					account.EndHeavy()
				}
				c.gated, c.heavily = false, false
			}()
		}
		var ok bool
		if c.inspector, ok = account.Take(share.LaterRequest); !ok {
			return errShed, nil
		}
		c.turnBegan, c.inspectee.Pause, c.inspection.Hold = board.Now(), c.pauseInspection, c.holdForInspection
		defer func() { c.endInspectionTurn(); c.inspectee.Pause = nil }()
		if c.inspector.Waited > 0 || c.inspectee.Body != nil {
			if failure := c.reconsider(); failure != nil {
				return failure, nil
			}
		}
	}
	c.crumb.Enter(board.Routing)
	err = c.inspection.Request(set, tuning, &c.inspectee)
	if c.inspection.Release() && c.inspectionMemory > 0 {
		c.holdForInspection(-c.inspectionMemory)
	}
	if c.abandoned != nil {
		return c.abandoned, nil
	}
	return nil, err
}

func (c *call) readForInspection(tuning *managed.Tuning) (failure *message.Failure) {
	r, limit := &c.inspectee, tuning.BodyLimit
	r.Cut = limit > 0 && c.request.Length > int64(limit)
	switch {
	case c.request.Body == nil || limit == 0:
	case c.streams() && ahead.BeginsMessage(c.ahead):
		if c.inspection.Stream = true; !c.previewed {
			c.request.Body = &ahead.Framed{RequestBody: c.request.Body}
		}
	case !r.Cut || !tuning.RefusesOversize():
		r.Body, failure = c.readBody(limit+1, false) // the one more tells whether a body of unknown length is cut
		r.Body, r.Cut = r.Body[:min(len(r.Body), limit)], len(r.Body) > limit
	}
	return failure
}

func (c *call) isBulky() bool {
	size := len(c.inspectee.Body) + len(c.request.Target)
	for _, field := range c.request.Header {
		if size += len(field.Name) + len(field.Value); c.inspectee.Body != nil && message.EqualFold(field.Name, "content-encoding") {
			return true
		}
	}
	return size > bulky
}

// hiddenFields returns the header lines that the client sent and the subject lacks. Expect is
// left out: the edge has checked it and answers it, and the rules would refuse curl's uploads.
func (c *call) hiddenFields() []match.Field {
	r, fields := c.request, c.hidden[:0]
	hop := r.Hop
	if c.relayed() { // they would be the other worker's
		hop = nil
	}
	for _, field := range hop {
		if field.Known != message.Expect {
			fields = append(fields, match.Field{Name: field.Name, Value: field.Value})
		}
	}
	if len(r.Host) > 0 && hop.Get(message.Host) == nil {
		fields = append(fields, match.Field{Name: hostName, Value: r.Host})
	}
	switch {
	case len(hop) > 0:
	case r.SaysLength:
		fields = append(fields, match.Field{Name: lengthName, Value: strconv.AppendInt(nil, r.Length, 10)})
	case r.Body != nil && c.version() != message.HTTP2:
		fields = append(fields, chunkedField)
	}
	c.hidden = fields
	return fields
}

var (
	hostName, lengthName = []byte("Host"), []byte("Content-Length")
	chunkedField         = match.Field{Name: []byte("Transfer-Encoding"), Value: []byte("chunked")}
)

// pauseInspection gives the turn back, and waits for the next.
func (c *call) pauseInspection() {
	c.endInspectionTurn()
	c.crumb.Enter(board.Waiting)
	account, taken := c.charge.Account(), false
	if c.inspectionMemory > heavy && c.gated && !c.heavily && c.abandoned == nil {
		if c.heavily = account.BeginHeavy(); !c.heavily {
			c.abandoned = errShed
			c.inspection.Abandon()
		}
	}
	if c.turns++; c.turns > urgentTurns && c.isBulky() {
		c.inspector, taken = account.Take(share.LaterRequest)
	}
	if !taken {
		c.inspector, _ = account.Take(share.Sequel) // which is never shed
	}
	c.crumb.Enter(board.Routing)
	if c.turnBegan = board.Now(); c.turns%urgentTurns == 0 && c.abandoned == nil {
		if c.abandoned = c.reconsider(); c.abandoned != nil {
			c.inspection.Abandon()
		}
	}
}

func (c *call) endInspectionTurn() {
	meter.Inspect(board.Now().Sub(c.turnBegan))
	c.inspector.End()
}

// reconsider stops work whose client has left. Work whose tenant has moved follows it, with
// what has been read, or a queue of costly bodies would load this worker for seconds more.
func (c *call) reconsider() *message.Failure {
	var left departure
	c.client.Watch(&left)
	c.client.Watch(nil)
	if left.certain || left.likely && time.Since(c.start) > halfClosedWait || c.entry.Account() == nil {
		return errLeftWaiting
	}
	failure := c.screen()
	if failure == errUnseated && c.previewed {
		c.request.Body, c.request.ExpectsContinue = &c.preview, false
	}
	return failure
}

func (c *call) holdForInspection(bytes int) {
	c.inspectionMemory += bytes
	c.charge.Hold(bytes)
	meter.Hold(bytes)
}

func (c *call) forgetInspection() {
	if c.inspected {
		c.inspection.Reset()
		c.inspectee = managed.Request{}
		clear(c.hidden)
		meter.Free(c.inspectionMemory)
	}
}
