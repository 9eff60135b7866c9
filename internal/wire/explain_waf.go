package wire

// ExplainedFirewall is what a route's firewall makes of a request.
type ExplainedFirewall struct {
	Mode string `json:"mode" enum:"prevent,detect"`
	// Verdict is as the access log's waf field. It is empty where the request did not get so far.
	Verdict string `json:"verdict,omitempty"`
	// Rule is the one that decided it, and Action what that does, or would do in prevent mode.
	Rule   string `json:"rule,omitempty"`
	Action string `json:"action,omitempty"`
	// Field and Value are what it matched, with secrets masked.
	Field string `json:"field,omitempty"`
	Value string `json:"value,omitempty"`
	// Error says how the firewall itself failed.
	Error string                  `json:"error,omitempty"`
	Rules []ExplainedFirewallRule `json:"rules,omitempty"`
	// Managed is nil unless managed rules ran.
	Managed *ExplainedManaged `json:"managed,omitempty"`
}

// RuleCounted is the result of a rule with a rate whose conditions hold.
const RuleCounted = "counted"

// ExplainedFirewallRule is what became of a custom rule, or of a setting for bots or reputation.
type ExplainedFirewallRule struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	Result string `json:"result" enum:"matched,not_matched,counted,skipped"`
	Why    string `json:"why,omitempty"`
}

// ExplainedManaged is what the managed rules found.
type ExplainedManaged struct {
	Score     int              `json:"score"`
	Threshold int              `json:"threshold"`
	Matches   []ExplainedMatch `json:"matches"`
}

// ExplainedMatch is a managed rule that matched.
type ExplainedMatch struct {
	Rule    int    `json:"rule"`
	Message string `json:"message"`
	Score   int    `json:"score"`
	Field   string `json:"field,omitempty"`
	Value   string `json:"value,omitempty"`
	// Exclusion is the setting under managed that would lift the match, as a line of YAML.
	Exclusion string `json:"exclusion,omitempty"`
}

// HideFirewall removes the values in the conditions of a firewall's rules.
func (e *Explanation) HideFirewall() {
	for i := range e.WAF.Rules {
		if rule := &e.WAF.Rules[i]; rule.Result == RuleNotMatched {
			rule.Why = hiddenCondition
		}
	}
	e.Notes = append(e.Notes, "The values in a template's firewall rules are hidden from a tenant's token.")
}
