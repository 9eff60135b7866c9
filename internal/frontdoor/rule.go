package frontdoor

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// ruleSetNames adds the rule sets of a route that has the given cache, and returns their names.
func (d *draft) ruleSetNames(sets []*resource, cache *tenant.Cache) (listed []string) {
	settings, _ := json.Marshal(cache) // which has only strings, numbers and flags
	for _, r := range sets {
		if d.im.work > maxWork {
			break
		}
		d.use(r)
		// Rules add origin groups to the tenant, so each tenant converts them.
		made := d.im.ruleSets.get(r, d.Name+string(settings), "", func() []tenant.Rule { return d.ruleSet(r, cache) })
		if d.addRuleSet(made.name, made.value); !slices.Contains(listed, made.name) {
			listed = append(listed, made.name)
		}
	}
	return listed
}

func (d *draft) ruleSet(set *resource, cache *tenant.Cache) []tenant.Rule {
	type placed struct {
		order int
		rules []tenant.Rule
	}
	var all []placed
	add := func(p *property, name, what string) {
		var next placed
		if p.attempt(Security, what, func() {
			next = placed{p.get("order").number(0, 0, math.MaxInt32), d.rule(p, name, cache)}
		}) {
			all = append(all, next)
		}
	}
	for _, r := range set.children {
		add(r.properties, r.name, "")
	}
	for _, p := range set.properties.get("rules").list() {
		name := cleanName(p.get("ruleName").text())
		add(p, name, "the rule "+name)
	}
	if set.declared == nil {
		set.note(Security, set.pos, "is not in the template, so its rules are missing; import a template that has it")
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.order, b.order) })
	rules := []tenant.Rule{}
	for _, next := range all {
		rules = append(rules, next.rules...)
	}
	return rules
}

// rule returns what a rule becomes: nothing, one rule, or one for each protocol.
func (d *draft) rule(p *property, name string, cache *tenant.Cache) (rules []tenant.Rule) {
	out := tenant.Rule{Name: name, Stop: p.get("matchProcessingBehavior").choice("Continue", "Stop") == "Stop"}
	for _, item := range p.get("conditions").list() {
		out.When = append(out.When, ruleCondition(item)...)
	}
	listed := p.get("actions").list()
	if len(out.When) == 0 {
		for rest := range p.unread() {
			if !strings.HasPrefix(rest.path, p.get("actions").path) {
				rest.fail("is not known here, and may hold the rule's conditions")
			}
		}
	}
	if !p.accepts(tenant.Document{RuleSets: map[string][]tenant.Rule{"rules": {{When: out.When, Stop: true}}}}) || d.im.failure.why != "" {
		return nil
	}
	then := effects{draft: d, routeCache: cache}
	for _, item := range listed {
		then.read(item)
	}
	if then.ways == nil {
		then.ways = []way{{}}
	} else if then.ways[0].group == "" && then.ending.Redirect == nil {
		then.ending = answer(http.StatusServiceUnavailable)[0]
	}
	for _, way := range then.ways {
		next := out
		if next.Then = then.actions(way.group); way.protocol != "" {
			next.When = slices.Concat(out.When, []tenant.Condition{{Field: "scheme", Equals: []string{way.protocol}}})
		}
		if len(next.Then) > 0 || next.Stop {
			rules = append(rules, next)
		}
	}
	if len(listed) == 0 && !out.Stop {
		p.note(Lost, "has no action, and is left out")
	}
	return rules
}
