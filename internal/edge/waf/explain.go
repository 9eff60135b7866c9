package waf

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// ActionName returns an action as a tenant file has it.
func ActionName(action fb.FirewallAction) string { return strings.ToLower(action.String()) }

// Explain says what became of each rule but the managed ones, in order.
func (r *Run) Explain() (all []wire.ExplainedFirewallRule) {
	skipped := "the request was refused first"
	if r.Ended {
		skipped = r.Rule + " ends the run"
	}
	for i, list := range r.policy.lists {
		for j := range list {
			rule := &list[j]
			out := wire.ExplainedFirewallRule{Name: rule.name, Action: ActionName(rule.Action), Result: wire.RuleNotMatched}
			switch {
			case i > r.list || i == r.list && j >= r.rule:
				out.Result, out.Why = wire.RuleSkipped, skipped
			case slices.Contains(r.matched, rule):
				if out.Result = wire.RuleMatched; rule.Action == fb.FirewallActionChallenge && r.passed() {
					out.Why = "the client has passed the challenge"
				}
			default:
				if out.Why = r.policy.program.Explain(rule.test, r.subject); out.Why == "" && rule.limit != nil {
					out.Result, out.Why = wire.RuleCounted, "it matches beyond the rate of "+rule.limit.String()
				}
			}
			all = append(all, out)
		}
	}
	return all
}

// ExplainManaged describes the verdict of managed rules.
func ExplainManaged(v *managed.Verdict) *wire.ExplainedManaged {
	out := &wire.ExplainedManaged{Score: v.Score, Threshold: v.Threshold, Matches: []wire.ExplainedMatch{}}
	for _, m := range v.Matches {
		field, value := Shown(m.Field, m.Name, []byte(m.Value))
		out.Matches = append(out.Matches, wire.ExplainedMatch{Rule: m.Rule, Message: m.Message, Score: m.Score, Field: field, Value: value, Exclusion: m.Lift})
	}
	return out
}
