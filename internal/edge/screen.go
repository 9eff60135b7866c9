package edge

import (
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var (
	errBlocked = &message.Failure{
		Cause: message.Blocked, Hint: "requests like this one have crashed the site, and are refused for a while", RetryAfter: 10 * time.Second,
	}
	// errUnseated is for work whose tenant has gone to other seats while it waited. It
	// reaches no client: the work follows the tenant.
	errUnseated = &message.Failure{Cause: message.Overloaded, Err: errMoved}
)

// signatures are a tenant's crash signatures: nil where it has none.
type signatures struct{ blocks atomic.Pointer[[]wire.Block] }

// Block makes the tenant refuse what fits these, and nothing else. It keeps them.
func (s *signatures) Block(blocks []wire.Block) {
	switch old := s.blocks.Load(); {
	case len(blocks) > 0 && (old == nil || !slices.Equal(*old, blocks)):
		s.blocks.Store(new(blocks))
	case len(blocks) == 0 && old != nil:
		s.blocks.Store(nil)
	}
}

// screen stops a request that fits one of its tenant's crash signatures, or that is no
// longer to be run here.
func (c *call) screen() *message.Failure {
	if c.server.rulings() != c.rulings && c.server.unseated(c.host) {
		return errUnseated
	}
	blocks := c.tenant.blocks.Load()
	if blocks == nil {
		return nil
	}
	client, method, path := c.clientAddress(), string(c.request.Method), string(c.path.Normal)
	if !utf8.ValidString(path) {
		path = string([]rune(path)) // as the JSON of the rulings has spelt it
	}
	if !slices.ContainsFunc(*blocks, func(b wire.Block) bool { return b.Fits(client, method, path) }) {
		return nil
	}
	c.server.Self.Load.Blocked.Add(1)
	return errBlocked
}

// screenHandshake is screen for a handshake, which only a block on a client alone can fit.
func (s *session) screenHandshake(tenant *Tenant, client netip.Addr) *message.Failure {
	if s.server.unseated(s.name) {
		return errUnseated
	}
	blocks := tenant.blocks.Load()
	if blocks == nil || !slices.ContainsFunc(*blocks, func(b wire.Block) bool { return b.Client.IsValid() && b.Fits(client, "", "") }) {
		return nil
	}
	s.server.Self.Load.Blocked.Add(1)
	return errBlocked
}
