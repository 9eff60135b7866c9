package frontdoor

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// ruleGroups has the Core Rule Set's group for each of the Default Rule Set's.
var ruleGroups = map[string]string{
	"general": "parsing", "method-enforcement": "methods", "protocol-enforcement": "protocol", "protocol-attack": "protocol_attack",
	"lfi": "lfi", "rfi": "rfi", "rce": "rce", "php": "php", "nodejs": "generic", "xss": "xss", "sqli": "sqli", "fix": "session_fixation", "java": "java",
}

func (f *firewall) readManaged(set *property) {
	var read func(*firewall, *property)
	if set.attempt(Security, "a managed rule set", func() {
		read = lookup(set.get("ruleSetType"), map[string]func(*firewall, *property){
			"microsoft_defaultruleset": (*firewall).readDefaultSet, "defaultruleset": (*firewall).readDefaultSet,
			"microsoft_botmanagerruleset": (*firewall).readBots, "botprotection": (*firewall).readBots,
		})
	}) {
		read(f, set)
	}
}

func (f *firewall) readDefaultSet(set *property) {
	if f.Managed != nil {
		set.fail("is a second Default Rule Set")
		return
	}
	set.note(Security, "has the OWASP Core Rule Set 4 at paranoia 1 in place of the Default Rule Set: "+
		"Microsoft's threat intelligence rules are missing, and the stricter rules need \"paranoia: 2\", even those that an override enables")
	f.Managed = &tenant.Managed{RuleSet: "owasp"}
	if action := set.get("ruleSetAction"); action.choice("Block", "Log", "Redirect") != "Block" {
		f.Managed.Do = unless(f.action(action), "block")
	}
	if version := set.get("ruleSetVersion").word(); strings.HasPrefix(version, "1.") || strings.HasPrefix(version, "preview") {
		f.override("log", "methods", "protocol") // which it has only from 2.0
	}
	f.exclude(set.get("exclusions"))
	for _, group := range set.get("ruleGroupOverrides").list() {
		var name string
		if group.attempt(Lost, "the changes to a group of managed rules", func() { name = lookup(group.get("ruleGroupName"), ruleGroups) }) {
			f.readGroup(group, name)
		}
	}
}

func (f *firewall) readGroup(group *property, name string) {
	f.exclude(group.get("exclusions"), name)
	noteEmptyGroup(group, "add {rules: "+name+", do: off} to its overrides")
	for _, rule := range group.get("rules").list() {
		var id, do string
		if !rule.attempt(Security, "the change to a managed rule", func() {
			id, do = rule.get("ruleId").word(), overrideAction(rule)
			rule.get("ruleId").accepts(managed(tenant.Managed{Overrides: []tenant.Override{{Rules: []string{id}, Do: "off"}}}))
		}) {
			continue
		}
		if len(id) == 8 && strings.HasPrefix(id, "99") {
			rule.note(Lost, "loses the change to rule %s, which is Microsoft's own", id)
			rule.skip()
			continue
		}
		if f.exclude(rule.get("exclusions"), id); do != "score" {
			f.override(do, id)
		}
	}
}

// noteEmptyGroup is for an override that names a group and nothing in it. Azure's
// reference says that this turns the group off, and its users report otherwise.
func noteEmptyGroup(group *property, fix string) {
	if saysNothing(group.get("rules").value) && saysNothing(group.get("exclusions").value) {
		group.note(Differs, "keeps the group %s on, though in Azure an override that lists no rule may turn it off; to do that, %s", group.get("ruleGroupName").value, fix)
	}
}

func overrideAction(rule *property) string {
	action := rule.get("action")
	choice := action.choice("AnomalyScoring", "Log", "Block", "Allow", "Redirect", "JSChallenge", "CAPTCHA")
	if !rule.get("enabledState").on(false) { // an override disables, unless it says otherwise
		return "off"
	}
	switch choice {
	case "AnomalyScoring":
		return "score"
	case "Log":
		return "log"
	case "Allow":
		action.note(Differs, "ignores a managed rule in place of allowing what it matches, so the other rules still apply")
		return "off"
	case "Block":
	default:
		action.note(Differs, "has a managed rule block, since one rule cannot have the action %s", choice)
	}
	return "block"
}

// override keeps the ids that get the same in one list.
func (f *firewall) override(do string, rules ...string) {
	overrides := f.Managed.Overrides
	i := slices.IndexFunc(overrides, func(o tenant.Override) bool { return o.Do == do && isID(o.Rules[0]) && isID(rules[0]) })
	switch {
	case i >= 0:
		overrides[i].Rules = append(overrides[i].Rules, rules...)
	case isID(rules[0]):
		f.Managed.Overrides = append(f.Managed.Overrides, tenant.Override{Rules: rules, Do: do})
	default: // groups come first, so that single rules beat them
		i = len(overrides)
		for i > 0 && isID(overrides[i-1].Rules[0]) {
			i--
		}
		f.Managed.Overrides = slices.Insert(overrides, i, tenant.Override{Rules: rules, Do: do})
	}
}

func isID(rule string) bool { return strings.Trim(rule, "0123456789") == "" }

func managed(m tenant.Managed) tenant.Document { return tenant.Document{WAF: &tenant.WAF{Managed: &m}} }

var excludedFields = map[string]string{
	"requestheadernames": "header", "requestcookienames": "cookie", "querystringargnames": "query_param",
	"requestbodypostargnames": "post_arg", "requestbodyjsonargnames": "json",
}

// exclude adds a list of exclusions from some rules, or with none from all.
func (f *firewall) exclude(list *property, rules ...string) {
	for _, p := range list.list() {
		out := tenant.Exclusion{Rules: rules}
		if p.attempt(Lost, "an exclusion", func() {
			out.Field = lookup(p.get("matchVariable"), excludedFields)
			selector := p.get("selector")
			if names := lookup(p.get("selectorMatchOperator"), map[string]*[]string{
				"equals": &out.Name, "startswith": &out.BeginsWith, "endswith": &out.EndsWith, "contains": &out.Contains, "equalsany": nil,
			}); names != nil {
				*names = []string{selector.word()}
			}
			selector.skip()
			p.failUnread()
			p.accepts(managed(tenant.Managed{Exclusions: []tenant.Exclusion{out}}))
		}) {
			f.Managed.Exclusions = append(f.Managed.Exclusions, out)
		}
	}
}
