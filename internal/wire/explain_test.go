package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestHiddenRulesShowNoValue(t *testing.T) {
	e := Explanation{
		Rules: []ExplainedRule{
			{Result: RuleNotMatched, Why: "secret"},
			{Result: RuleMatched, Actions: []ExplainedAction{{Action: "request_header", Detail: "set Host", Value: "secret"}, {Action: "rewrite", Value: "/secret"}}},
		},
		Forward: &ExplainedForward{Target: "/secret", Headers: []HeaderLine{{Name: "A", Value: "secret"}}, Origins: []ExplainedOrigin{{Host: "secret"}}},
	}
	e.Cache.Enabled, e.Cache.Rule, e.Cache.Detail = true, "s/2", "query include secret"
	e.HideRules()
	if text, _ := json.Marshal(e); strings.Contains(string(text), "secret") {
		t.Errorf("%s", text)
	}
}
