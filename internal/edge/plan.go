package edge

import (
	"sync"

	"github.com/bulkhead/bulkhead/internal/edge/cache"
	"github.com/bulkhead/bulkhead/internal/edge/compress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// plan is what is to be done with a request: its route's settings, as rules have
// changed them. A policy that is nil is off.
type plan struct {
	group    int32
	cache    *cache.Policy
	compress *compress.Policy
	signing  *signed.Policy
}

// plans holds, by route, those of a Tenant that requests have needed.
type plans struct{ byRoute sync.Map }

func (c *call) makePlan() *message.Failure {
	var caching fb.CachePolicy
	var compression fb.Compression
	var signing fb.Signing
	if c.route.Cache(&caching) == nil && c.route.Compression(&compression) == nil && c.route.Signing(&signing) == nil {
		c.plan.group = c.route.Group()
		return nil
	}
	if p, ok := c.tenant.byRoute.Load(c.match.Route); ok {
		c.plan = *p.(*plan)
		return nil
	}
	p := &plan{group: c.route.Group()}
	p.cache, _ = cache.NewPolicy(c.route.Cache(nil))
	p.compress, _ = compress.NewPolicy(c.route.Compression(nil))
	p.signing, _ = signed.NewPolicy(&c.tenant.image.Tenant, c.route.Signing(nil))
	c.tenant.byRoute.Store(c.match.Route, p)
	c.plan = *p
	return nil
}
