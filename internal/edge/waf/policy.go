// Package waf judges requests by a tenant's firewall policies.
//
// A Run takes a request through a policy's rules in order, and ends at the first that
// allows or stops it. The verdict is the same in both modes, but for a challenge, which in
// detect mode no client is given the chance to pass. What is loaded never changes, and
// refers to its image. A request that matches no rule allocates nothing.
package waf

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/edge/waf/challenge"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/edge/waf/rate"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Policy is one firewall, loaded.
type Policy struct {
	Detect bool
	// Tuning is nil where there are no managed rules.
	Tuning *managed.Tuning
	// Page is nil where the policy has none of its own.
	Page      *rules.Page
	Challenge challenge.Terms

	program *match.Program
	lists   [][]rule
	// managed is how its managed rules answer, and has the defaults of the other rules.
	managed Answer
}

// Answer is what is done to a request.
type Answer struct {
	Action fb.FirewallAction
	// Status is that of a block.
	Status   int
	Redirect *rules.Redirect
}

type rule struct {
	name string
	kind Kind
	test match.Test
	// limit is nil in a rule with no rate.
	limit *rate.Limit
	Answer
}

// Kind is a kind of rule.
type Kind uint8

// The kinds.
const (
	Custom Kind = iota
	Rate
	Bot
	Reputation
	Managed
)

var kinds = [...]Kind{fb.FirewallSourceCustom: Custom, fb.FirewallSourceBot: Bot, fb.FirewallSourceReputation: Reputation}

// Load compiles a tenant's firewalls, and tells grew the bytes that they come to hold. It
// fails only for what translation would have refused.
func Load(tenant *fb.Tenant, grew func(bytes int)) ([]Policy, error) {
	program, size := &match.Program{Tenant: tenant, Grew: grew}, 0
	limits := &rate.Limits{Tenant: tenant, Grew: grew}
	lists := make([][]rule, tenant.FirewallListsLength())
	for i := range lists {
		var list fb.FirewallList
		tenant.FirewallLists(&list, i)
		lists[i] = make([]rule, list.RulesLength())
		for j := range lists[i] {
			var source fb.FirewallRule
			list.Rules(&source, j)
			if err := lists[i][j].load(program, limits, &source); err != nil {
				return nil, fmt.Errorf("firewall rule %s: %w", source.Name(), err)
			}
			size += int(unsafe.Sizeof(rule{})) + len(source.Name())
		}
	}
	tunings := make([]*managed.Tuning, 1+tenant.TuningsLength())
	for i := range tenant.TuningsLength() {
		var source fb.Managed
		var err error
		tenant.Tunings(&source, i)
		if tunings[1+i], err = managed.NewTuning(tenant, &source, grew); err != nil {
			return nil, fmt.Errorf("managed rules: %w", err)
		}
	}
	policies := make([]Policy, tenant.FirewallsLength())
	for i := range policies {
		var source fb.Firewall
		tenant.Firewalls(&source, i)
		redirect, err := rules.NewRedirect(source.Redirect(nil))
		if err != nil {
			return nil, fmt.Errorf("the firewall's redirect: %w", err)
		}
		p := &policies[i]
		*p = Policy{
			Detect: source.Detect(), Tuning: tunings[source.Tuning()], program: program,
			managed:   Answer{Action: source.ManagedAction(), Status: int(source.BlockStatus()), Redirect: redirect},
			Challenge: challenge.Terms{Secret: tenant.SecretBytes(), Lifetime: time.Duration(source.ChallengeLifetime()), Difficulty: int(source.ChallengeDifficulty())},
		}
		for j := range source.ListsLength() {
			p.lists = append(p.lists, lists[source.Lists(j)])
		}
		if page := source.BlockPage(nil); page != nil {
			p.Page = rules.NewPage(page.ContentType(), page.BodyBytes())
		}
	}
	grew(size + program.Size() + len(policies)*int(unsafe.Sizeof(Policy{})))
	return policies, nil
}

func (r *rule) load(program *match.Program, limits *rate.Limits, source *fb.FirewallRule) error {
	var errs [3]error
	r.name, r.kind, r.Action, r.Status = string(source.Name()), kinds[source.Source()], source.Action(), int(source.Status())
	r.test, errs[0] = program.Add(source.WhenLength(), source.When)
	r.Redirect, errs[1] = rules.NewRedirect(source.Redirect(nil))
	if limit := source.Rate(nil); limit != nil {
		r.kind = Rate
		r.limit, errs[2] = limits.New(source.Name(), limit)
	}
	return errors.Join(errs[:]...)
}
