package edge

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/cache"
	"github.com/bulkhead/bulkhead/internal/edge/compress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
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
	// ruled says that the route has rule sets.
	ruled bool
	// firewall is one more than the index of the route's, or zero.
	firewall uint32
}

func (p *plan) override(o *rules.Override, secure bool) {
	if o.HTTPGroup >= 0 {
		if p.group = o.HTTPGroup; secure {
			p.group = o.HTTPSGroup
		}
	}
	if o.SetsCache {
		p.cache = o.Cache
	}
	if o.SetsCompression {
		p.compress = o.Compression
	}
	if o.SetsSigning {
		p.signing = o.Signing
	}
}

// routePlan is a route's plan before any rule, or why it has none.
type routePlan struct {
	plan
	failure *message.Failure
}

// plans is a Tenant's. It is empty until a request meets a route that has a feature.
type plans struct {
	byRoute slots[routePlan]
	tenantRules
	tenantActions
	tenantFirewalls
}

// slots is a list of values that are each built when first needed. Goroutines that
// race may both build one, and then agree on the first.
type slots[T any] struct {
	list atomic.Pointer[[]atomic.Pointer[T]]
}

func (s *slots[T]) get(index int) *T {
	if list := s.list.Load(); list != nil {
		return (*list)[index].Load()
	}
	return nil
}

// keep offers the value for one of count slots, and returns the one that stands.
func (s *slots[T]) keep(index, count int, value *T) *T {
	if s.list.Load() == nil {
		s.list.CompareAndSwap(nil, new(make([]atomic.Pointer[T], count)))
	}
	slot := &(*s.list.Load())[index]
	slot.CompareAndSwap(nil, value)
	return slot.Load()
}

// lazy is a part of a tenant that is loaded once, when first needed.
type lazy[T any] struct {
	once atomic.Pointer[func() (T, error)]
}

// get returns what load makes of t. Callers that come while it is loading wait.
func (l *lazy[T]) get(t *Tenant, load func(*Tenant) (T, error)) (T, error) {
	if l.once.Load() == nil {
		l.once.CompareAndSwap(nil, new(sync.OnceValues(func() (T, error) { return load(t) })))
	}
	return (*l.once.Load())()
}

// makePlan sets c.plan to the route's own.
func (c *call) makePlan() *message.Failure {
	p := c.tenant.byRoute.get(c.match.Route)
	if p == nil {
		if plain(&c.route) {
			c.plan = plan{group: c.route.Group()}
			return nil
		}
		p = c.tenant.byRoute.keep(c.match.Route, c.tenant.image.RoutesLength(), c.tenant.planRoute(&c.route))
	}
	c.plan = p.plan
	return p.failure
}

// plain reports whether a route uses no feature.
func plain(route *fb.Route) bool {
	var caching fb.CachePolicy
	var compression fb.Compression
	var signing fb.Signing
	return route.RuleSetsLength() == 0 && route.Firewall() == 0 &&
		route.Cache(&caching) == nil && route.Compression(&compression) == nil && route.Signing(&signing) == nil
}

func (t *Tenant) planRoute(route *fb.Route) *routePlan {
	refuse := func(field string, err error) *routePlan {
		return &routePlan{failure: unloadable(fmt.Errorf("route %s: %s: %w", route.Name(), field, err))}
	}
	p := plan{group: route.Group(), ruled: route.RuleSetsLength() > 0, firewall: route.Firewall()}
	var err error
	if p.cache, err = cache.NewPolicy(route.Cache(nil)); err != nil {
		return refuse("cache", err)
	}
	if p.compress, err = compress.NewPolicy(route.Compression(nil)); err != nil {
		return refuse("compress", err)
	}
	if p.signing, err = signed.NewPolicy(&t.image.Tenant, route.Signing(nil)); err != nil {
		return refuse("signed_urls", err)
	}
	return &routePlan{plan: p}
}

func unloadable(err error) *message.Failure {
	return &message.Failure{Cause: message.Unloadable, Hint: "the settings of this route could not be loaded", Err: err}
}
