package edge

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// This file leaves the evidence by which the guard names a culprit: counts,
// breadcrumbs, and the labels of goroutines.

// What work is metered as, beside its connections and their buffers.
const (
	// requestMemory is a request's state and its part of a stack. On HTTP/2, and with a
	// body, it has a goroutine more.
	requestMemory   = 8 << 10
	goroutineMemory = 8 << 10
	// handshakeMemory is a handshake's messages and its stack.
	handshakeMemory = 48 << 10
)

// witnesses is a Server's part of the evidence.
type witnesses struct {
	// Examiner, if the owner sets it before the server serves, hears of all work.
	Examiner *examine.Examiner
	departures
}

// beatAfter is how old a worker's beat is before a piece of work renews it.
const beatAfter = 50 * time.Millisecond

// starting makes the time at which work starts a beat, and returns it: in a saturated
// worker, the timer's can queue behind many pieces.
func (s *Server) starting(now board.Time) board.Time {
	if now.Sub(board.Time(s.Self.Beat.Load())) > beatAfter && !s.Self.Succeeded() {
		s.Self.Beat.Store(int64(now))
	}
	return now
}

// labels is a Tenant's.
type labels struct {
	forRequests, forHandshakes atomic.Pointer[examine.Label]
	signatures
}

func (t *Tenant) label(handshake bool) *examine.Label {
	kept := &t.forRequests
	if handshake {
		kept = &t.forHandshakes
	}
	if kept.Load() == nil {
		kept.Store(examine.NewLabel(t.name, handshake))
	}
	return kept.Load()
}

// witness is a call's.
type witness struct {
	crumb *board.Crumb
	// label is nil until the request's tenant is known.
	label *examine.Label
	// delayed says that it has waited for its turn.
	begun, delayed bool
	// memory is what has been metered.
	memory int
	// rulings is their version from before the tenant was looked up.
	rulings uint32
}

// arrive precedes all else that is done for a request.
func (c *call) arrive() {
	c.server.Self.Load.Requests.Add(1)
	c.rulings, c.memory = c.server.rulings(), requestMemory
	if c.request.Body != nil {
		c.memory += goroutineMemory
	}
	if c.request.Version == message.HTTP2 { // whose fields are in no metered buffer
		c.memory += goroutineMemory + len(c.request.Target)
		for i := range c.request.Header {
			c.memory += 2 * (len(c.request.Header[i].Name) + len(c.request.Header[i].Value))
		}
	}
	meter.Hold(c.memory)
}

// attribute makes the rest of the request a tenant's work. With a nil label it is nobody's.
func (c *call) attribute(label *examine.Label) {
	c.server.Examiner.Arrive(label) // first, so that an examination which starts here is not the tenant's
	c.label = label
	label.Wear()
}

// begin records that a request's work for its tenant starts. That may be long after
// it arrived, and the order of starts tells who ran last.
func (c *call) begin() {
	trail, now := c.server.Trail, board.At(c.start)
	if c.delayed {
		now = board.Now()
	}
	c.crumb, c.begun = trail.Begin(&c.tenant.packed, board.Routing, c.server.starting(now)), true
	trail.Describe(c.crumb, c.clientAddress(), c.request.Method, c.path.Normal)
	c.server.Examiner.Begin(c.label, c.crumb)
}

// head sends a response's head. The request is running then, whatever it has waited
// for, and from then on waits: for its origin if it has one, else for its client.
func (w *witness) head(to message.Responder, response *message.Response) error {
	next := board.Waiting
	if w.crumb.Phase() == board.Forwarding {
		next = board.Forwarding
		w.crumb.Enter(board.Routing)
	}
	err := to.Head(response)
	w.crumb.Enter(next)
	return err
}

// end follows every request, begun or not.
func (c *call) end(took time.Duration) {
	if c.begun {
		c.server.Examiner.End(c.label, c.crumb)
		c.server.Trail.EndAt(c.crumb, board.At(c.start)+board.Time(took))
	}
	meter.Free(c.memory)
	// A plain connection keeps the label of its last request, as the best guess at its next.
	if c.owner != nil && c.owner != c.label {
		c.owner.Wear()
	}
}

// beginHandshake records that a handshake starts, unless it is not to be made here.
func (s *session) beginHandshake(tenant *Tenant) (*board.Crumb, *message.Failure) {
	server, label := s.server, tenant.label(true)
	var client netip.Addr
	if !s.trusted { // a proxy's handshake is for many clients
		client = s.peer.Addr.Addr()
	}
	if failure := s.screenHandshake(tenant, client); failure != nil {
		return nil, failure
	}
	server.Self.Load.Handshakes.Add(1)
	server.Examiner.Arrive(label)
	label.Wear()
	meter.Hold(handshakeMemory)
	crumb := server.Trail.Begin(&tenant.packed, board.Handshaking, server.starting(board.Now()))
	server.Trail.Describe(crumb, client, nil, nil)
	server.Examiner.Begin(label, crumb)
	if s.conn != nil {
		s.conn.OnWait(func(waiting bool) {
			if waiting {
				crumb.Enter(board.Waiting)
			} else {
				crumb.Enter(board.Handshaking)
			}
		})
	}
	return crumb, nil
}

// endHandshake leaves the goroutine, and so those that will serve the connection, the tenant's.
func (s *session) endHandshake(tenant *Tenant, crumb *board.Crumb) {
	if s.conn != nil {
		s.conn.OnWait(nil)
	}
	s.owner = tenant.label(false)
	s.server.Examiner.End(s.owner, crumb)
	s.server.Trail.End(crumb)
	meter.Free(handshakeMemory)
	s.owner.Wear()
}
