package waf

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// JudgeResponse is Judge once v covers the response too. The first asked of v.Rules were the request's.
// A leak is blocked where a request would be redirected or challenged: no pass makes it safe.
func (r *Run) JudgeResponse(v managed.Verdict, asked int) {
	if r.Ended { // in detect mode, by the request
		return
	}
	v.Matches = slices.DeleteFunc(slices.Clone(v.Matches), func(m managed.Match) bool { return !slices.Contains(v.Rules[asked:], m.Rule) })
	blocking := Run{Finding: r.Finding, policy: &Policy{managed: r.policy.managed}}
	if action := &blocking.policy.managed.Action; *action != fb.FirewallActionLog {
		*action = fb.FirewallActionBlock
	}
	blocking.Judge(&v)
	r.Finding, r.Ended = blocking.Finding, blocking.Ended
}
