package edge

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/edge/waf"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

type platformService struct{ data *platform.View }

// consulting is a call's.
type consulting struct{ data platform.Use }

func (s *Server) openPlatform() {
	s.data = platform.NewView(platform.Options{Folder: s.Data, GeoIP: s.GeoIP, Board: s.Board, Seat: s.Seat})
}

// FollowData takes in changes to the platform data in a folder. Only a server with no
// Board, and between requests, may be given another folder than that of its Options.
func (s *Server) FollowData(folder platform.Folder) {
	if folder != s.Data {
		s.Data = folder
		s.openPlatform()
	}
	s.data.Look()
}

// ManagedRules returns those that a request would meet now. It waits until they are compiled.
func (s *Server) ManagedRules() *managed.Library { return (&platform.Use{View: s.data}).Rules() }

// consult gives a subject the platform's data.
func (c *call) consult(s *match.Subject) {
	c.data.View = c.server.data
	s.Geography, s.Reputation, s.Bots = &c.data, &c.data, &c.data
}

// managedRules returns the version of the rules that the request is to meet. The caller
// holds no turn, since it waits while the worker compiles its first.
func (c *call) managedRules() *managed.Library {
	c.crumb.Enter(board.Waiting)
	c.data.View = c.server.data
	return c.data.Rules()
}

// dataError is not nil if the request has asked for a kind of data that the node should
// have and cannot read. The answer that it got then proves nothing. That is no fault of
// a tenant that is being tasted.
func (c *call) dataError() error {
	if c.server.Tasting {
		return nil
	}
	return c.data.Err()
}

// weighData counts a request that the firewall has judged for or against the data that it
// met. flagged says that a rule with no rate stopped it, or in detect mode would have.
// failed says that the firewall itself failed.
func (c *call) weighData(flagged, failed bool) {
	if c.policy != nil {
		c.data.Weigh(c.tenant.name, c.asked.Client, board.At(c.start), flagged || failed, c.retryFirewall)
	}
}

// retryFirewall judges a flagged request again, with the previous version of one kind.
func (c *call) retryFirewall(kind int, data *platform.Use) platform.Retrial {
	if len(c.ahead) > match.MaxBody {
		return platform.Untried // it would double the costliest work
	}
	subject := new(match.Subject)
	subject.Reset()
	subject.Request = c.asked.Request
	subject.Geography, subject.Reputation, subject.Bots, subject.Yield = data, data, data, sock.Yield
	if subject.SetBody(c.ahead); kind == platform.Rules {
		return c.retryManaged(subject, data.Rules)
	}
	var run waf.Run
	run.Begin(c.policy, subject, nil, c.start)
	run.Test(true)
	unopposed := run.Rule == "" || run.Action == fb.FirewallActionLog
	if run.Ended && !run.Stops() || unopposed && c.guard.Kind != waf.Managed && c.firewallError == nil {
		return platform.Harmed
	}
	return platform.StoppedBefore
}

func (c *call) retryManaged(subject *match.Subject, earlier func() *managed.Library) (outcome platform.Retrial) {
	if !c.inspected || c.firewallError == nil && c.guard.Kind != waf.Managed {
		return platform.StoppedBefore
	}
	defer func() { _ = recover() }() // no breaker stands between the rules and the worker here
	request, tuning := c.inspectee, c.policy.Tuning
	// The work is the tenant's, and like its inspections explains the worker's CPU.
	began := board.Now()
	account := func() { meter.Inspect(board.Now().Sub(began)) }
	defer account()
	request.Subject, request.Pause = subject, func() { account(); sock.Yield(); began = board.Now() }
	passes := func(library *managed.Library) bool {
		var inspection managed.Inspection
		defer inspection.Reset()
		set, err := library.Get()
		return err == nil && inspection.Request(set, tuning, &request) == nil && !inspection.Blocked
	}
	// A response that was stopped is gone, and cannot be judged again.
	current := c.data.Rules()
	if tuning.Responses && passes(current) || !passes(earlier()) {
		return platform.StoppedBefore
	}
	outcome = platform.Harmed // which stands if the current rules panic
	if set := current.Ready(); set != nil && platform.ShutsOut(set, tuning, &subject.Request) {
		return platform.ShutOut
	}
	return outcome
}
