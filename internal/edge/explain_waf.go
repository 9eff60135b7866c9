package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/waf"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (c *call) explainFirewall(out *wire.Explanation) {
	if c.plan.firewall == 0 {
		return
	}
	e := &wire.ExplainedFirewall{Mode: "prevent"}
	if out.WAF = e; c.firewallSource().Detect() {
		e.Mode = "detect"
	}
	if event, reached := c.verdict(); reached {
		e.Verdict = verdictNames[event]
	}
	if c.firewallError != nil {
		e.Error = c.firewallError.Error()
	}
	if c.policy == nil {
		return
	}
	if found := &c.guard.Finding; found.Rule != "" {
		e.Rule, e.Action, e.Field, e.Value = found.Rule, waf.ActionName(found.Action), found.Field, found.Value
	}
	if e.Rules = c.guard.Explain(); c.inspected {
		e.Managed = waf.ExplainManaged(&c.inspection.Verdict)
	}
}
