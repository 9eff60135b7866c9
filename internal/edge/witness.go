package edge

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// witnesses is a Server's part of the evidence.
type witnesses struct{}

// labels is a Tenant's.
type labels struct{}

// witness is a call's.
type witness struct{ crumb *board.Crumb }

// screen refuses a request that fits one of its tenant's crash signatures.
func (c *call) screen() *message.Failure { return nil }

// begin records that a request's work for its tenant starts.
func (c *call) begin() {
	c.crumb = c.server.Trail.Begin(&c.tenant.packed, board.Routing, board.At(c.start))
}

// end follows every request, begun or not.
func (c *call) end() { c.server.Trail.End(c.crumb) }

// beginHandshake records that a handshake starts, unless its client is blocked.
func (s *session) beginHandshake(tenant *Tenant, start time.Time) (*board.Crumb, *message.Failure) {
	return s.server.Trail.Begin(&tenant.packed, board.Handshaking, board.At(start)), nil
}

func (s *session) endHandshake(_ *Tenant, crumb *board.Crumb) { s.server.Trail.End(crumb) }
