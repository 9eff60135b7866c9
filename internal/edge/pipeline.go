package edge

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

var (
	errMisdirected = message.Refusal(message.Misdirected, "the certificate of this connection does not cover that host")
	errNoRoute     = message.Refusal(message.NoRoute, "no route matches this path")
	errAmbiguous   = message.Refusal(message.BadRequest, "origins could take this path for one of another route")
)

// run takes a request through the phases. Each either answers, fails, or leaves
// the request to the next.
func (c *call) run() *message.Failure {
	failure := c.findTenant()
	// A CA's challenge meets no quarantine, limit, redirect, rule or TLS policy.
	if answer := c.challengeAnswer(); answer != nil {
		return c.answer(200, answer)
	}
	if c.findTLSPolicy(); failure != nil {
		return failure
	}
	if c.steer(); c.tenant == nil {
		return c.relay()
	}
	if c.server.Tracer != nil && c.joinTrace().Recorded || len(c.watches()) > 0 {
		c.timePhases()
	}
	c.path.Parse(c.rawPath())
	// These two come before the breadcrumb: a request that is refused or waits is no suspect.
	if failure = c.screen(); failure == nil {
		c.clock.Enter(phase.Wait)
		failure = c.admit()
		c.clock.Enter(phase.Route)
	}
	if failure == nil {
		failure = c.decide()
	}
	if c.charge.Rest(); failure != nil {
		return failure
	}
	return c.act()
}

// act is the phases that may wait for the client or an origin.
func (c *call) act() *message.Failure {
	if c.needsHTTPS() {
		return c.redirectToHTTPS()
	}
	if limit := c.route.MaxBody(); limit > 0 && c.request.Length > limit {
		return origin.ErrBodyTooLarge
	}
	if c.plan.firewall != 0 {
		if failure := c.finishFirewall(); failure != nil {
			return failure
		}
		if c.stopped {
			return c.stop()
		}
	}
	if c.needsBody {
		if failure := c.testBody(); failure != nil {
			return failure
		}
	}
	c.clock.Enter(phase.Route)
	if failure := c.checkSignature(); failure != nil {
		return failure
	}
	if c.plan.compress != nil && !c.explained {
		c.compress()
	}
	if c.scripted {
		answer, failure := c.runActions()
		if failure != nil {
			return failure
		}
		if answer != nil || !c.forwards() {
			c.header = c.header[:0] // which was the trip's
		}
		if answer != nil {
			return c.answerByAction(answer)
		}
	}
	// Response rules go in front of compression, which then sees their headers.
	if rule := c.ruleRun.Ending(); rule != nil {
		c.editResponse(nil)
		return c.answerByRule(rule)
	}
	if c.plan.group < 0 {
		c.editResponse(nil)
		return c.respond()
	}
	c.editResponse(c.originPages())
	if c.crumb.Enter(board.Forwarding); c.inspected && c.inspectsResponse() {
		defer c.gateResponse().close()
	}
	return c.forward()
}

// decide is the phases that compute, and wait for neither client nor origin. Where they
// prove costly, a route's requests go through them one at a time.
func (c *call) decide() *message.Failure {
	c.begin()
	if failure := c.findRoute(); failure != nil {
		return failure
	}
	c.charge.Work(c.match.Route)
	c.meetFault()
	if failure := c.makePlan(); failure != nil || c.needsHTTPS() {
		return failure
	}
	if c.plan.firewall != 0 {
		if failure := c.testFirewall(); failure != nil || c.unjudged || c.stopped {
			return failure
		}
	}
	if !c.plan.ruled {
		return nil
	}
	return c.testRules()
}

// inTurn does more of decide's work, after the request has waited for something.
func (c *call) inTurn(work func() *message.Failure) *message.Failure {
	if account := c.charge.Account(); account != nil {
		left := c.clock.Enter(phase.Wait)
		turn, _ := account.Take(share.Sequel) // which is never shed
		c.clock.Enter(left)
		defer turn.End()
	}
	c.crumb.Enter(board.Routing)
	return work()
}

// needsHTTPS reports whether the request gets the redirect to HTTPS. That precedes every
// rule, so that nothing of a protected route is served in the clear.
func (c *call) needsHTTPS() bool { return !c.secure && c.route.HttpsRedirect() }

// findTenant sets the tenant, unless other workers serve it.
func (c *call) findTenant() (failure *message.Failure) {
	if c.kept != nil {
		c.host, c.tenant, c.rulings, c.kept = append(c.host, c.nextHost...), c.kept, c.keptUnder, nil
		return nil
	}
	var valid bool
	if c.host, valid = message.AppendHost(c.host, c.request.Host); !valid {
		return message.HostFailure(c.request.Host)
	}
	if !c.covers(c.host) {
		return errMisdirected
	}
	c.tenant, failure = c.server.Directory.Find(c.host)
	return failure
}

func (c *call) findRoute() *message.Failure {
	img := c.tenant.image
	var domain fb.Domain
	if img.FindDomain(c.host, &domain) < 0 {
		return message.ErrUnknownHost // it is being removed
	}
	if failure := c.meetTLSPolicy(&domain); failure != nil {
		return failure
	}
	var found bool
	if c.match, found = route.Find(img, &domain, c.path.Normal, c.secure); !found {
		return errNoRoute
	}
	if narrow := c.path.Narrowly(); narrow != nil {
		if other, found := route.Find(img, &domain, narrow, c.secure); !found || other.Route != c.match.Route {
			return errAmbiguous
		}
	}
	c.routed = img.Routes(&c.route, c.match.Route)
	return nil
}

func (c *call) rawPath() []byte {
	path, _, _ := bytes.Cut(c.request.Target, []byte("?"))
	return path
}

// relay passes the request, untouched, to a worker of its tenant's shard. That
// worker identifies, counts and logs it.
func (c *call) relay() *message.Failure {
	// A plain or relayed connection gets here only if its host has moved since
	// Keeps looked, so relays cannot go round in a circle.
	if c.passOn(); !c.entry.Account().MayOpen() {
		return errShed
	}
	c.server.ledger.Opened(1)
	defer c.server.ledger.Opened(-1)
	conn, err := c.server.Directory.Relay(c.host, c.peer)
	if err != nil {
		return &message.Failure{Cause: message.Overloaded, Hint: "no worker could take the request", Err: err}
	}
	c.server.Self.Counters.Events[board.RelayedRequests].Add(1)
	c.client.passedOn = true
	c.trip.Request, c.trip.Client = *c.request, &c.client
	return origin.Relay(&c.trip, conn)
}

// prepareTrip makes c.trip the request that an origin is to get, as rules have changed it.
func (c *call) prepareTrip() *message.Failure {
	if failure := c.describeClient(); failure != nil {
		return failure
	}
	t := &c.trip
	t.Request, t.Start, t.Account = *c.request, c.start, c.charge.Account()
	t.Request.Header, t.MaxBody, t.Secure = c.header, c.route.MaxBody(), c.secure
	if base := c.route.OriginPath(); len(base) > 0 && c.request.Target[0] == '/' {
		mark := len(c.text)
		c.text = append(c.path.AppendRewritten(c.text, base, c.match), c.request.Target[len(c.rawPath()):]...)
		t.Request.Target = c.text[mark:]
	}
	if c.previewed {
		t.Request.Body, t.Request.ExpectsContinue = &c.preview, false
	}
	if len(c.ruleRun.Matched) > 0 {
		return c.editRequest()
	}
	return nil
}

func (c *call) forward() *message.Failure {
	if !c.scripted { // else it has been done
		if failure := c.prepareTrip(); failure != nil {
			return failure
		}
	}
	t := &c.trip
	if t.Client = c.out; c.inspected && c.inspectsResponse() {
		c.askForReadable(t.Request.Header)
	}
	t.Timed = c.clock != nil
	if c.clock.Enter(phase.Origin); c.plan.cache != nil && !c.explained {
		return c.throughCache()
	}
	return c.tenant.groups[c.plan.group].Forward(t)
}
