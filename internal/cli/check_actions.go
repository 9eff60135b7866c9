package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// awaitsResponse finds a comparison of hook_point with 3, either way round.
var awaitsResponse = lazy.Regexp(`hook_point\s*[!=]==?\s*3\b|\b3\s*[!=]==?\s*[\w.]*hook_point\b`)

// checkActions warns of scripts that never run, or never at the hook that they wait for.
// Rules that another document may supply could name any of them.
func (f *findings) checkActions(at *tenant.Parsed) {
	d := &at.Document
	if len(d.Actions) == 0 {
		return
	}
	if d.RuleSets != nil || d.Template == "" && d.From == "" {
		for _, name := range translate.UnusedActions(d) {
			f.warn(at, tenant.KeyPath("actions", name), fmt.Sprintf(
				"no rule names the action %s, so it never runs; add it to a rule, as in `rule_sets: {site: [{then: [{action: %s}]}]}`", tenant.Quote(name), name))
		}
	}
	warned := ""
	for _, script := range translate.Scripts(d) {
		hooked := slices.ContainsFunc(d.Actions[script.Action].Hooks, func(hook string) bool { return strings.EqualFold(hook, "response") })
		if !hooked && script.Action != warned && strings.Contains(script.Code, "hook_point") && awaitsResponse().MatchString(script.Code) {
			warned = script.Action
			f.warn(at, tenant.KeyPath("actions", warned), fmt.Sprintf(
				"the script of %s tests for hook_point 3, but does not run on responses; add `hooks: [request, response]`", tenant.Quote(warned)))
		}
	}
}
