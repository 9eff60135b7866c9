package edge

import (
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/match"
)

// This file finds the rules that a request matches. Its neighbours, rules_*.go, carry
// out their actions.

type ruleService struct{ ruleBreaker *breaker.Breaker }

// tenantRules is a Tenant's. Each part is loaded when a request first needs it.
type tenantRules struct {
	book  lazy[*rules.Book]
	pages atomic.Pointer[rules.Pages]
}

// ruling is a call's.
type ruling struct {
	// book is nil unless rules have run.
	book *rules.Book
	// needsBody says that they have halted for the body.
	needsBody bool
	// editsResponse says that a rule which matched changes the response's header.
	editsResponse bool
	// pathRewrite, unless nil, has set the trip's path. loopMarked says that the trip has loopField.
	pathRewrite *rules.Rewrite
	loopMarked  bool
	// spoilt, unless nil, is why the response could not be changed, and so was not sent.
	spoilt *message.Failure
}

type ruleScratch struct {
	ruleRun rules.Run
	editor  responseEditor
	// rewritten is for checking what a rewrite has made, and pieces for an error page.
	rewritten route.Path
	pieces    [][]byte
}

func (s *Server) openRules() {
	if s.Board != nil {
		s.ruleBreaker = breaker.New(&s.Board.Breakers, breaker.Rules, rules.Probe)
	}
}

// ruleBook returns the tenant's rules. Requests that come while they are loading wait.
func (t *Tenant) ruleBook() (*rules.Book, error) {
	return t.book.get(t, func(t *Tenant) (*rules.Book, error) {
		book, err := rules.Load(&t.image.Tenant)
		if err == nil {
			book.Weigh(t.grow)
		}
		return book, err
	})
}

// underRules runs work behind the breaker. Rules may guard something, so a request that
// cannot meet them is refused, as is one that they cannot judge.
func (c *call) underRules(work func() error) *message.Failure {
	if err := c.server.ruleBreaker.Run(&c.tenant.packed, work); err != nil {
		c.editsResponse = false
		return &message.Failure{Cause: message.SwitchedOff, Hint: "the rules of this site cannot be run at present", Err: err}
	}
	if err := c.subject().Err(); err != nil {
		c.editsResponse = false
		return message.Refusal(message.BadRequest, err.Error())
	}
	return nil
}

// testRules runs the route's rules, to the end or until they need the body, and puts
// their overrides into the plan.
func (c *call) testRules() *message.Failure {
	c.clock.Enter(phase.Rules)
	subject := c.subject()
	if failure := c.underRules(func() (err error) {
		if c.book, err = c.tenant.ruleBook(); err == nil {
			c.needsBody = c.ruleRun.Test(c.book, &c.route, subject, c.previewed && !c.brief || c.request.Body == nil)
		}
		return err
	}); failure != nil {
		return failure
	}
	if held := subject.Held(); held > match.Usual && !c.needsBody {
		c.charge.Hold(held)
	}
	for _, rule := range c.ruleRun.Matched {
		c.editsResponse = c.editsResponse || rule.ResponseHeaders != nil
		c.scripted = c.scripted || rule.Actions != nil
		if rule.Override != nil {
			c.plan.override(rule.Override, c.secure)
		}
	}
	return nil
}

// testBody reads ahead in the body, outside the tenant's turn, and runs the rest of the rules.
func (c *call) testBody() *message.Failure {
	if _, failure := c.readBody(match.MaxBody, false); failure != nil {
		return failure
	}
	return c.inTurn(c.testRules)
}

// forgetRules leaves the scratch space with nothing of the tenant's.
func (c *call) forgetRules() {
	if c.book != nil {
		c.ruleRun.Reset()
	}
}

// appendMatched appends the rules that matched, as in site/1,site/old-blog.
func (c *call) appendMatched(dst []byte) []byte {
	for i, rule := range c.ruleRun.Matched {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, rule.Set...), '/'), rule.Name...)
	}
	return dst
}

func (s *Server) tasteRules(t *Tenant, step func()) error {
	if pages := t.errorPages(); pages != nil {
		pages.Exercise(step)
	}
	if t.image.RuleSetsLength() == 0 {
		return nil
	}
	book, err := t.ruleBook()
	if err != nil {
		return err
	}
	return book.Exercise(step)
}
