package edge

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/cache"
	"github.com/bulkhead/bulkhead/internal/edge/crew"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const (
	// fetchMemory is a fetch's state and its stack.
	fetchMemory = 16 << 10
	// A tenant's pulse takes one hit in each hitPulse.
	hitPulse = 100 * time.Millisecond
)

// cacheService is a Server's.
type cacheService struct{ cacheBreaker *breaker.Breaker }

// tenantCache is a Tenant's. Its store is nil until a request needs it.
type tenantCache struct {
	store   atomic.Pointer[cache.Store]
	lastHit atomic.Int64
}

// caching is a call's.
type caching struct{ cached cache.Status }

// cacheScratch has no exchange until a request needs one.
type cacheScratch struct{ exchange *cache.Exchange }

func (s *Server) openCache() {
	if s.Board != nil {
		s.cacheBreaker = breaker.New(&s.Board.Breakers, breaker.Cache, cache.Probe)
	}
}

func (c *call) cacheStore() *cache.Store {
	s, t := c.server, c.tenant
	if t.store.Load() == nil {
		partition, book := s.Depot.Partition(t.name, t.image.Cache()), s.Purges.OfLife(t.name, t.image.Life())
		partition.LimitMemory(t.image.Memory())
		t.store.CompareAndSwap(nil, cache.NewStore(partition, book, &cacheKeeper{s, t}, &s.Self.Counters))
	}
	return t.store.Load()
}

// partition returns the tenant's part of the depot.
func (c *call) partition() *depot.Partition { return c.cacheStore().Partition() }

// throughCache carries out c.trip, which is ready for the plan's group.
func (c *call) throughCache() (failure *message.Failure) {
	if c.exchange == nil {
		c.exchange = new(cache.Exchange)
	}
	x := c.exchange
	x.Order = cache.Order{
		Store: c.cacheStore(), Policy: c.plan.cache, Trip: &c.trip, Origin: c.tenant.groups[c.plan.group], Owner: fetchOwner{c},
		Host: c.host, Path: c.rawPath(), Certified: c.certified(), Crumb: c.crumb,
	}
	if x.Policy.UsesVariables() {
		x.Subject = c.subject()
	}
	c.crumb.Enter(board.Routing)
	err := c.server.cacheBreaker.Run(&c.tenant.packed, func() error { failure = x.Serve(); return nil })
	switch {
	case err == nil:
	case x.Untouched():
		failure = x.Skip()
	default:
		failure = &message.Failure{Cause: message.SwitchedOff, Hint: "the cache failed", Err: err}
	}
	c.cached = x.Status
	x.Reset()
	return failure
}

// withCacheStatus adds Cache-Status to the header of the answer to a failure, on a cached route.
func (c *call) withCacheStatus(header message.Header) message.Header {
	if c.plan.cache == nil {
		return header
	}
	return append(header, c.cached.Field())
}

// weighCache corrects a request's sample, and reports whether it is to count. A stale
// response in place of an error is that error. Hits say little of a release, so only a
// few count, lest they drown what the misses say.
func (c *call) weighCache(sample *board.Sample) bool {
	switch c.cached.Result {
	case cache.Rescued:
		sample.Failed = true
	case cache.Hit, cache.Stale:
		if sample.At.Sub(board.Time(c.tenant.lastHit.Load())) < hitPulse {
			return false
		}
		c.tenant.lastHit.Store(int64(sample.At))
	}
	return true
}

// fetchOwner is a call as a cache.Owner.
type fetchOwner struct{ c *call }

// Go gives the job a breadcrumb of its own, and has a drain wait for it.
func (o fetchOwner) Go(job func()) {
	c := o.c
	s, t, label := c.server, c.tenant, c.label
	crumb := s.Trail.Begin(&t.packed, board.Forwarding, board.Now())
	s.Trail.Describe(crumb, c.clientAddress(), c.request.Method, c.path.Normal)
	s.Examiner.Begin(label, crumb)
	memory := fetchMemory + c.extraBytes()
	meter.Hold(memory)
	s.open.Add(1)
	crew.Go(func() {
		label.Wear()
		_ = s.cacheBreaker.Continue(&t.packed, func() error { job(); return nil }) // the job has told its requests
		s.Examiner.End(label, crumb)
		s.Trail.End(crumb)
		meter.Free(memory)
		s.open.Done()
	})
}

// cacheKeeper is the cache.Keeper of one tenant.
type cacheKeeper struct {
	server *Server
	tenant *Tenant
}

func (k *cacheKeeper) Draining() bool {
	k.server.mu.Lock()
	defer k.server.mu.Unlock()
	return k.server.draining
}

func (k *cacheKeeper) Refreshed(failed bool) {
	k.tenant.Pulse.Count(board.Sample{At: board.Now(), Route: board.OtherRoute, Failed: failed})
}

// tasteCache tries the settings of each route and each rule, but those that repeat the last.
func (*Server) tasteCache(t *Tenant, step func()) error {
	var last *cache.Policy
	for _, settings := range settingsOf(t.image, (*fb.Route).Cache, (*fb.Rule).Cache) {
		step()
		policy, err := cache.NewPolicy(settings)
		if err == nil && !policy.Equal(last) {
			err = policy.Taste()
		}
		if last = policy; err != nil {
			return fmt.Errorf("cache: %w", err)
		}
	}
	return nil
}
