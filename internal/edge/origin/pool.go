package origin

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const (
	maxIdlePerOrigin = 512
	maxIdlePerWorker = 4096
	maxIdleTime      = 55 * time.Second
	// A request that cannot be sent twice takes only a connection that has been
	// idle for less than youngIdleTime, which no origin is about to close.
	youngIdleTime = time.Second
	// offerAgainAfter is how long an origin that declined HTTP/2 is not asked again.
	offerAgainAfter = 10 * time.Second
	sweepEvery      = 2 * time.Second
)

// pool holds the connections to one origin.
type pool struct {
	network   *Network
	id        identity
	policy    egress.Policy
	scheme    fb.Scheme
	port      uint16
	tls       *tls.Config
	addresses *addresses
	// private is nil unless the origin is behind a tunnel.
	private *private
	// barred, if not nil, is why the lists refuse the origin at any address.
	barred *message.Failure

	mu       sync.Mutex
	idle     []*conn                    // HTTP/1, the latest last
	shared   map[*share.Account][]*conn // HTTP/2, by tenant
	sweeping bool
	// declined is when the origin last chose HTTP/1 over HTTP/2.
	declined time.Time
}

// need is what a request asks of its connection.
type need struct {
	timeout time.Duration
	http2   bool
	// young is for a request that cannot be sent twice.
	young bool
	// unused is for one that has just met a stale connection.
	unused  bool
	account *share.Account
}

var errNoRoom = message.Refusal(message.Overloaded, "the site has more than its share of the edge's connections")

// get returns a connection for one exchange, and whether it has carried others.
func (p *pool) get(now time.Time, want need) (c *conn, reused bool, failure *message.Failure) {
	if p.network.Stubbed {
		return new(conn), false, nil
	}
	all, failure := p.resolve(now, want.timeout, want.account)
	if failure != nil {
		return nil, false, failure
	}
	want.http2 = want.http2 && !p.declinedLately(now)
	switch {
	case want.unused:
	case want.http2 || p.scheme == fb.SchemeH2C || p.private != nil && p.private.onlyHTTP2.Load():
		c = p.reserve(now, all, want.account)
	default:
		c = p.takeIdle(now, all, want.young)
	}
	if c != nil {
		return c, true, nil
	}
	if !want.account.MayOpen() {
		return nil, false, errNoRoom
	}
	if c, failure = p.dial(all, want.timeout, want.http2); failure != nil {
		return nil, false, failure
	}
	if c.h2 == nil {
		if want.http2 {
			p.decline(now)
		}
		return c, false, nil
	}
	if err := c.h2.Reserve(); err != nil {
		c.close()
		return nil, false, &message.Failure{Cause: message.ConnectionTerminated, Retry: message.Always, Err: err}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared == nil {
		p.shared = map[*share.Account][]*conn{}
	}
	p.shared[want.account] = append(p.shared[want.account], c)
	p.keepSweeping()
	return c, false, nil
}

// negotiates reports whether the origin can be offered HTTP/2.
func (p *pool) negotiates() bool { return p.tls != nil || p.private != nil }

// resolve keeps a name that is barred even from DNS. A tunnel has no addresses.
func (p *pool) resolve(now time.Time, timeout time.Duration, account *share.Account) ([]netip.Addr, *message.Failure) {
	if p.barred != nil || p.private != nil {
		return nil, p.barred
	}
	return p.addresses.get(now, timeout, account)
}

func (p *pool) decline(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.declined = now
}

func (p *pool) declinedLately(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Sub(p.declined) < offerAgainAfter
}

func (p *pool) takeIdle(now time.Time, all []netip.Addr, young bool) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for last := len(p.idle) - 1; last >= 0; last-- {
		c := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		p.network.idle.Add(-1)
		old := young && now.Sub(c.since) > youngIdleTime
		if !old && p.current(c, all) && c.fit(now, young) {
			return c
		}
		if c.close(); old {
			break // the rest are older, and can still serve other requests
		}
	}
	return nil
}

// current reports whether a connection still leads to where the origin is.
func (p *pool) current(c *conn, all []netip.Addr) bool {
	if p.private != nil {
		return !p.outdated(c)
	}
	return slices.Contains(all, c.address)
}

// fit reports whether an idle HTTP/1 connection can carry another request.
func (c *conn) fit(now time.Time, askKernel bool) bool {
	limit := maxIdleTime
	if said := c.h1.KeepAlive; said > 0 {
		limit = min(limit, said-min(said/2, time.Second))
	}
	return now.Sub(c.since) < limit && c.h1.Quiet(askKernel)
}

func (p *pool) reserve(now time.Time, all []netip.Addr, account *share.Account) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.shared[account] {
		if p.current(c, all) && c.h2.Reserve() == nil {
			c.since = now
			return c
		}
	}
	return nil
}

// put takes back an HTTP/1 connection that can carry another request.
func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once the worker is at its limit, each origin may still keep a few, so that
	// the origins of a few tenants cannot take reuse away from the rest.
	if len(p.idle) >= maxIdlePerOrigin || len(p.idle) >= 2 && p.network.idle.Load() >= maxIdlePerWorker || p.outdated(c) {
		c.close()
		return
	}
	c.since = c.since.Add(time.Since(c.since)) // now, for one reading of a clock and not two
	p.idle = append(p.idle, c)
	p.network.idle.Add(1)
	p.keepSweeping()
}

func (p *pool) keepSweeping() {
	if !p.sweeping && len(p.idle)+len(p.shared) > 0 {
		p.sweeping = true
		p.network.setStocked(p, true)
		time.AfterFunc(sweepEvery, p.sweep)
	}
}

// sweep closes the connections that have been idle too long, or that the origin closed.
func (p *pool) sweep() {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		if c.fit(now, false) && !p.outdated(c) {
			return false
		}
		c.close()
		p.network.idle.Add(-1)
		return true
	})
	for account := range p.shared {
		p.closeShared(account, now, maxIdleTime)
	}
	p.sweeping = false
	if p.keepSweeping(); !p.sweeping {
		p.network.setStocked(p, false)
	}
}

// closeShared closes a tenant's HTTP/2 connections that have failed or been idle for
// so long, and reports whether there were any.
func (p *pool) closeShared(account *share.Account, now time.Time, idle time.Duration) bool {
	before := len(p.shared[account])
	kept := slices.DeleteFunc(p.shared[account], func(c *conn) bool {
		rested := now.Sub(c.since)
		if c.h2.Err() == nil && (c.h2.InFlight() > 0 || rested < idle && (rested < youngIdleTime || !p.outdated(c))) {
			return false
		}
		c.close()
		return true
	})
	if p.shared[account] = kept; len(kept) == 0 {
		delete(p.shared, account)
	}
	return len(kept) < before
}

// closeIdle closes a connection that is idle, if it finds one.
func (p *pool) closeIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 {
		p.idle[0].close()
		p.idle = slices.Delete(p.idle, 0, 1)
		p.network.idle.Add(-1)
		return true
	}
	for account := range p.shared { // any one
		return p.closeShared(account, time.Now(), youngIdleTime)
	}
	return false
}
