package edge

import (
	"fmt"
	"sync"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/compress"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// compressionService is a Server's.
type compressionService struct {
	compressionBreaker *breaker.Breaker
	encoders           compress.Quota
}

// compressing is a call's.
type compressing struct {
	// compressor is nil on a route that does not compress.
	compressor *compress.Responder
}

var compressors = sync.Pool{New: func() any { return new(compress.Responder) }}

func (s *Server) openCompression() {
	if s.Board != nil {
		s.compressionBreaker = breaker.New(&s.Board.Breakers, breaker.Compression, compress.Probe)
	}
}

// compress puts compression in front of c.out.
func (c *call) compress() {
	r, _ := compressors.Get().(*compress.Responder)
	r.Responder, r.Policy, r.Request = c.out, c.plan.compress, c.request
	r.Owner, r.Quota, r.Tenant = compressionOwner{c}, &c.server.encoders, c.tenant.name
	c.out, c.compressor = r, r
}

// endCompression follows every request.
func (c *call) endCompression() {
	r := c.compressor
	if r == nil {
		return
	}
	if r.Release(); r.Coding != compress.Identity {
		c.server.Self.Counters.Events[board.CompressedResponses].Add(1)
	}
	*r, c.compressor = compress.Responder{}, nil
	compressors.Put(r)
}

// compressionOwner is a call as a compress.Owner.
type compressionOwner struct{ c *call }

func (o compressionOwner) Attempt(start func() error) error {
	return o.c.server.compressionBreaker.Run(&o.c.tenant.packed, start)
}

func (o compressionOwner) Work(piece func() error) error {
	c := o.c
	if account := c.charge.Account(); account != nil {
		turn, _ := account.Take(share.Sequel)
		defer turn.End()
	}
	phase := c.crumb.Phase()
	c.crumb.Enter(board.Routing)
	err := c.server.compressionBreaker.Continue(&c.tenant.packed, piece)
	c.crumb.Enter(phase)
	return err
}

func (o compressionOwner) Wait(wait func()) {
	phase := o.c.crumb.Phase()
	o.c.crumb.Enter(board.Forwarding)
	wait()
	o.c.crumb.Enter(phase)
}

func (o compressionOwner) Hold(bytes int) { o.c.charge.Hold(bytes) }

func (o compressionOwner) Variants() *depot.Partition {
	return o.c.partition()
}

func (*Server) tasteCompression(t *Tenant, step func()) error {
	var route fb.Route
	var settings fb.Compression
	for i := range t.image.RoutesLength() {
		if t.image.Routes(&route, i); route.Compression(&settings) == nil {
			continue
		}
		step()
		policy, err := compress.NewPolicy(&settings)
		if err == nil {
			err = policy.Taste()
		}
		if err != nil {
			return fmt.Errorf("route %s cannot compress: %w", route.Name(), err)
		}
	}
	return nil
}
