package cli

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// checkRules warns of rule sets that never run. Routes that another document may supply
// could name any of them.
func (f *findings) checkRules(at *tenant.Parsed) {
	d := &at.Document
	if d.Template != "" || d.From != "" && d.Routes == nil {
		return
	}
	for _, name := range translate.UnusedRuleSets(d) {
		f.warn(at, tenant.KeyPath("rule_sets", name), fmt.Sprintf(
			"no route names the rule set %s, so it never runs; add it to a route, as in `routes: [{paths: /*, rule_sets: [%s]}]`", tenant.Quote(name), name))
	}
}
