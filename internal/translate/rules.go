package translate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of rule sets. docs/rules.md lists them.
const (
	maxRuleSets      = 1000
	maxRules         = 10_000
	maxRouteSets     = 100
	maxRouteRules    = 5000
	maxActions       = 100
	maxTenantActions = 50_000
	maxRuleName      = 128
)

type ruleState struct {
	setIndex    map[string]uint32
	actionCount int
	// actionNames are those of the edge actions, sorted.
	actionNames []string
	// derivedGroups are those that protocol overrides make. They follow the tenant's own.
	derivedGroups []*fb.GroupT
	derivedIndex  map[derivation]int32
}

func (t *translation) ruleSets(d *tenant.Document) {
	total := 0
	for _, rules := range d.RuleSets {
		total += len(rules)
	}
	if len(d.RuleSets) > maxRuleSets || total > maxRules {
		t.fail("rule_sets", "there are %d rules in %d sets, and a tenant may have %d in %d; give one condition several values, or split the tenant",
			total, len(d.RuleSets), maxRules, maxRuleSets)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(d.RuleSets)) {
		path := tenant.KeyPath("rule_sets", name)
		if !validName(strings.ToLower(name)) {
			t.fail(path, "%s is not a valid rule set name; use 1 to %d letters, digits, dots, underscores and hyphens, starting with a letter or digit",
				tenant.Quote(name), maxName)
		}
		set := &fb.RuleSetT{Name: name}
		for i, rule := range d.RuleSets[name] {
			if t.exhausted() {
				break
			}
			set.Rules = append(set.Rules, t.rule(tenant.IndexPath(path, i), i+1, &rule, d))
		}
		if t.setIndex == nil {
			t.setIndex = map[string]uint32{}
		}
		t.setIndex[name] = uint32(len(t.out.RuleSets))
		t.out.RuleSets = append(t.out.RuleSets, set)
		t.grow(len(name))
	}
}

func (t *translation) rule(path string, number int, rule *tenant.Rule, d *tenant.Document) *fb.RuleT {
	out := &fb.RuleT{Name: t.ruleName(path, rule.Name, strconv.Itoa(number)), Stop: rule.Stop, HttpGroup: noGroup, HttpsGroup: noGroup}
	out.When = t.conditions(path+".when", rule.When)
	switch {
	case len(rule.Then) == 0 && !rule.Stop:
		t.fail(path, `the rule does nothing; add actions under "then", or "stop: true"`)
	case len(rule.Then) > maxActions:
		t.fail(path+".then", "there are %d actions, and a rule may have %d; split it into several rules", len(rule.Then), maxActions)
	case t.count(path+".then", &t.actionCount, len(rule.Then), maxTenantActions, "actions"):
		for i := range rule.Then {
			t.action(tenant.IndexPath(path+".then", i), &rule.Then[i], out, d)
		}
	}
	return out
}

// ruleName returns the name of the rule at path, and accounts for the rule.
func (t *translation) ruleName(path, written, otherwise string) string {
	if len(written) > maxRuleName || strings.ContainsFunc(written, unicode.IsControl) {
		t.fail(path+".name", "the rule's name is too long or has control characters; use one line of up to %d bytes", maxRuleName)
	}
	t.grow(len(written) + len(otherwise))
	return cmp.Or(written, otherwise)
}

// action adds an action to its rule. Of two that override one setting, the later wins.
func (t *translation) action(path string, action *tenant.Action, out *fb.RuleT, d *tenant.Document) {
	if *action == (tenant.Action{}) {
		t.fail(path, "the action is empty; write one of redirect, rewrite, request_header, response_header, origin_group, cache, compress, signed_urls, respond and action")
	}
	if action.RequestHeader != nil {
		out.RequestHeaders = append(out.RequestHeaders, t.headerChange(path+".request_header", action.RequestHeader, true))
	}
	if action.ResponseHeader != nil {
		out.ResponseHeaders = append(out.ResponseHeaders, t.headerChange(path+".response_header", action.ResponseHeader, false))
	}
	if action.OriginGroup != nil {
		out.HttpGroup, out.HttpsGroup = t.groupChoice(path+".origin_group", action.OriginGroup, d)
	}
	if action.Cache != nil {
		out.SetsCache, out.Cache = true, t.cachePolicy(path+".cache", action.Cache)
	}
	if action.Compress != nil {
		out.SetsCompression, out.Compression = true, t.compression(path+".compress", action.Compress)
	}
	if action.SignedURLs != nil {
		out.SetsSigning, out.Signing = true, t.signing(path+".signed_urls", action.SignedURLs, d)
	}
	if action.Action != "" {
		t.runAction(path+".action", action.Action, out, d)
	}
	if action.Rewrite != nil && t.onlyEnding(path+".rewrite", out) {
		out.Rewrite = t.rewrite(path+".rewrite", action.Rewrite)
	}
	if action.Redirect != nil && t.onlyEnding(path+".redirect", out) {
		out.Redirect = t.redirect(path+".redirect", *action.Redirect)
	}
	if action.Respond != nil && t.onlyEnding(path+".respond", out) {
		respond := t.respond(path+".respond", action.Respond)
		out.Reply = &fb.ReplyT{Status: respond.Status, Body: respond.Body}
		for _, header := range respond.Headers {
			out.Reply.Headers = append(out.Reply.Headers, header.Name, header.Value)
		}
	}
}

// onlyEnding reports whether a rule has yet to say where its request goes.
func (t *translation) onlyEnding(path string, rule *fb.RuleT) bool {
	if rule.Redirect == nil && rule.Reply == nil && rule.Rewrite == nil {
		return true
	}
	t.fail(path, "a rule can have only one redirect, rewrite or respond; remove one, or give it a rule of its own")
	return false
}

// routeRules returns the indices of a route's rule sets.
func (t *translation) routeRules(path string, route *tenant.Route, d *tenant.Document) (sets []uint32) {
	if len(route.RuleSets) == 0 {
		return nil
	}
	t.need(image.NeedsRules)
	if path += ".rule_sets"; len(route.RuleSets) > maxRouteSets {
		t.fail(path, "there are %d rule sets, and a route may have %d; merge some", len(route.RuleSets), maxRouteSets)
		return nil
	}
	rules := 0
	for i, name := range route.RuleSets {
		at := tenant.IndexPath(path, i)
		_, defined := d.RuleSets[name]
		switch {
		case slices.Contains(route.RuleSets[:i], name):
			t.fail(at, "the route has the rule set %s twice; remove one", tenant.Quote(name))
		case defined:
			sets, rules = append(sets, t.setIndex[name]), rules+len(d.RuleSets[name])
		case t.partial && d.RuleSets == nil || t.exhausted(): // the other half may bring them
		case len(d.RuleSets) == 0:
			t.fail(at, `there is no rule set %s; define it under the top-level "rule_sets"`, tenant.Quote(name))
		default:
			t.fail(at, "there is no rule set %s; %s", tenant.Quote(name), suggest(name, slices.Sorted(maps.Keys(d.RuleSets))))
		}
	}
	if rules > maxRouteRules {
		t.fail(path, "these sets have %d rules, and a route may have %d; give one condition several values, or split the route by path", rules, maxRouteRules)
	}
	t.size += 4 * len(sets)
	return sets
}

// UnusedRuleSets returns, sorted, the rule sets of a whole tenant that no route names.
func UnusedRuleSets(d *tenant.Document) []string {
	unused := maps.Clone(d.RuleSets)
	for _, route := range d.Routes {
		for _, name := range route.RuleSets {
			delete(unused, name)
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
