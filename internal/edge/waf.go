package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/waf"
	"github.com/bulkhead/bulkhead/internal/edge/waf/rate"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// This file reaches the firewall's verdict. Its neighbours, waf_*.go, carry it out and record it.

type firewallService struct {
	firewallBreaker *breaker.Breaker
	rates           *rate.Counter
	verdictLogging
}

// tenantFirewalls is a Tenant's. They are loaded when a request first needs one.
type tenantFirewalls struct {
	firewalls lazy[[]waf.Policy]
	// logged counts its lines on standard error, and recorded its blocks among the recent errors.
	logged, recorded throttle
}

// guarding is a call's.
type guarding struct {
	// policy is nil until the firewall has begun.
	policy *waf.Policy
	// unjudged says that the verdict waits for the body or the managed rules, and halted that
	// custom rules are left. stopped says that the request goes no further.
	unjudged, halted, stopped bool
	// firewallError is how the firewall itself failed, and unguarded says that the request went on.
	firewallError error
	unguarded     bool
	// block is the failure that a blocked request ends with.
	block *message.Failure
}

type guardScratch struct{ guard waf.Run }

func (s *Server) openFirewall() {
	if s.rates = rate.Open(s.Board); s.Board != nil {
		s.firewallBreaker = breaker.New(&s.Board.Breakers, breaker.WAF, s.probeFirewall)
	}
}

func (s *Server) probeFirewall() error {
	set, err := s.ManagedRules().Get()
	if err != nil {
		return err
	}
	return set.Probe()
}

// policies returns the tenant's firewalls. Requests that come while they are loading wait.
func (t *Tenant) policies() ([]waf.Policy, error) {
	return t.firewalls.get(t, func(t *Tenant) ([]waf.Policy, error) { return waf.Load(&t.image.Tenant, t.grow) })
}

// firewallSource returns the route's firewall as its image has it, which needs no loading.
func (c *call) firewallSource() *fb.Firewall {
	source := new(fb.Firewall)
	c.tenant.image.Firewalls(source, int(c.plan.firewall)-1)
	return source
}

// testFirewall runs the rules that come before the managed ones, to the end or until they
// need the body. They run even while the breaker is open, since they may be what still works.
func (c *call) testFirewall() *message.Failure {
	c.clock.Enter(phase.Firewall)
	subject := c.subject()
	err := c.server.firewallBreaker.Continue(&c.tenant.packed, func() error {
		if c.policy == nil {
			policies, err := c.tenant.policies()
			if err != nil {
				return err
			}
			c.policy = &policies[c.plan.firewall-1]
			counter := c.server.rates
			if c.explained {
				counter = nil
			}
			c.guard.Begin(c.policy, subject, counter, c.start)
		}
		if c.halted = c.guard.Test(c.previewed || c.request.Body == nil); c.policy.Tuning == nil {
			c.meetFirewallFault()
		}
		return nil
	})
	if err != nil {
		c.halted = false
	} else if held := subject.Held(); held > match.Usual && !c.halted {
		c.charge.Hold(held)
	}
	c.unjudged = c.halted || c.policy != nil && c.policy.Tuning != nil && !c.guard.Ended
	return c.conclude(err)
}

// finishFirewall does what testFirewall had to leave, and then runs the rule sets.
func (c *call) finishFirewall() *message.Failure {
	if !c.unjudged {
		return nil
	}
	if c.halted {
		_, failure := c.readBody(match.MaxBody, c.streams())
		if failure == nil {
			failure = c.inTurn(c.testFirewall)
		}
		if failure != nil {
			return failure
		}
	}
	if c.unjudged {
		if failure := c.testManaged(); failure != nil {
			return failure
		}
	}
	if c.stopped || !c.plan.ruled {
		return nil
	}
	return c.inTurn(c.testRules)
}

func (c *call) testManaged() (failure *message.Failure) {
	err := c.server.firewallBreaker.Run(&c.tenant.packed, func() (err error) {
		c.meetFirewallFault()
		if failure, err = c.inspect(c.policy.Tuning); failure == nil && err == nil {
			c.guard.Judge(&c.inspection.Verdict)
		}
		return err
	})
	if failure != nil {
		return failure
	}
	c.unjudged = false
	return c.conclude(err)
}

// conclude follows a part of the firewall's work. If that has failed, the tenant's on_error decides.
func (c *call) conclude(err error) *message.Failure {
	acts := c.policy != nil && !c.policy.Detect && !c.server.Tasting
	if c.stopped = acts && c.guard.Stops(); !acts && c.subject().Err() != nil {
		c.redescribe() // or rule sets would refuse the request in the firewall's place
	}
	if err == nil && !c.stopped {
		err = c.dataError()
	}
	if err == nil {
		return nil
	}
	if c.firewallError, c.unguarded = err, c.firewallSource().FailOpen() && !c.server.Tasting; c.unguarded {
		return nil
	}
	c.unjudged = false
	return &message.Failure{Cause: message.SwitchedOff, Hint: "the firewall of this site cannot be run at present", Err: err}
}

// redescribe gives the request a subject that has done no work.
func (c *call) redescribe() {
	c.described = false
	c.subject().SetBody(c.ahead)
}

func (c *call) forgetFirewall() {
	if c.policy != nil {
		c.guard.Reset()
	}
}

func (s *Server) tasteFirewalls(t *Tenant, step func()) error {
	if t.image.FirewallsLength() == 0 {
		return nil
	}
	policies, err := t.policies()
	if err != nil {
		return err
	}
	return waf.Exercise(policies, s.rates, step)
}
