package waf

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/edge/waf/rate"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Exercise tries every condition, rate and answer of a tenant's policies, whether or not
// its rule matches. It calls step after each piece of work.
func Exercise(policies []Policy, counter *rate.Counter, step func()) error {
	var subject match.Subject
	if err := policies[0].program.Prepare(rules.Sample(&subject), step); err != nil {
		return err
	}
	tried := map[*rule]bool{}
	for i := range policies {
		p := &policies[i]
		var run Run
		run.Begin(p, rules.Sample(&subject), counter, time.Now())
		p.Challenge.AppendPage(nil, run.Client(), run.now)
		if p.managed.exercise(&subject); p.Page != nil {
			p.Page.Fill(nil, nil, &rules.Facts{Status: p.managed.Status, Client: subject.Client})
		}
		for _, list := range p.lists {
			for j := 0; j < len(list) && !tried[&list[j]]; j++ {
				rule := &list[j]
				tried[rule] = true
				p.program.Holds(rule.test, rules.Sample(&subject))
				run.meet(rule)
				rule.exercise(&subject)
				step()
			}
		}
		step()
	}
	return nil
}

func (a *Answer) exercise(s *match.Subject) {
	if a.Redirect != nil {
		a.Redirect.AppendLocation(nil, s.Authority, s)
	}
}
