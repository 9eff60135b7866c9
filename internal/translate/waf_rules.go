package translate

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of a firewall's custom rules. docs/waf.md lists them.
const (
	maxListRules     = 2500
	maxFirewallRules = 10_000
)

// The words for actions, as choice takes them.
const (
	stoppingActions = "block:deny,drop,refuse,reject log:detect,count,monitor redirect challenge:js_challenge,javascript,captcha"
	ruleActions     = "allow:pass,permit,skip " + stoppingActions
	orNoAction      = " none:off,false"
)

// firewallAction reports false for "none", and for a word that is not among words.
func (t *translation) firewallAction(path, written, words string) (fb.FirewallAction, bool) {
	word := t.choice(path, written, words)
	for action, name := range fb.EnumNamesFirewallAction {
		if strings.EqualFold(name, word) {
			return action, true
		}
	}
	return 0, false
}

// addList returns the index of a new list, or none if there are no rules.
func (t *translation) addList(rules []*fb.FirewallRuleT) *[]uint32 {
	if len(rules) == 0 {
		return new([]uint32)
	}
	t.out.FirewallLists = append(t.out.FirewallLists, &fb.FirewallListT{Rules: rules})
	t.grow(0)
	return &[]uint32{uint32(len(t.out.FirewallLists) - 1)}
}

func (t *translation) customRules(path, prefix string, rules []tenant.WAFRule) *[]uint32 {
	if len(rules) > maxListRules {
		t.fail(path, "there are %d rules, and a firewall policy may have %d; give one condition several values, or use an address set", len(rules), maxListRules)
		return nil
	}
	if !t.count(path, &t.firewallRuleCount, len(rules), maxFirewallRules, "firewall rules") {
		return nil
	}
	var list []*fb.FirewallRuleT
	priorities, numbers := map[*fb.FirewallRuleT]int{}, map[string]int{}
	for i := 0; i < len(rules) && !t.exhausted(); i++ {
		at, rule := tenant.IndexPath(path, i), &rules[i]
		out := t.customRule(at, prefix+strconv.Itoa(i+1), rule)
		if other, twice := numbers[out.Name]; twice {
			t.fail(at, "rule %d is called %s too; rename one, so that logs tell them apart", other, tenant.Quote(out.Name))
		}
		numbers[out.Name], priorities[out] = i+1, *cmp.Or(rule.Priority, new(math.MaxInt))
		if rule.Enabled == nil || *rule.Enabled {
			list = append(list, out)
		}
	}
	slices.SortStableFunc(list, func(a, b *fb.FirewallRuleT) int { return cmp.Compare(priorities[a], priorities[b]) })
	return t.addList(list)
}

func (t *translation) customRule(path, unnamed string, rule *tenant.WAFRule) *fb.FirewallRuleT {
	t.report(tenant.OutOfRange(path, rule))
	out := &fb.FirewallRuleT{
		Name: t.ruleName(path, rule.Name, unnamed), When: t.conditions(path+".when", rule.When), Rate: t.rate(path+".rate", rule.Rate),
		Status: t.blockStatus(path+".status", rule.Status), Redirect: t.firewallRedirect(path+".redirect", rule.Redirect),
	}
	var known bool
	switch out.Action, known = t.firewallAction(path+".do", rule.Do, ruleActions); {
	case rule.Do == "":
		t.fail(path, `the rule does nothing; add "do" and one of allow, block, log, redirect and challenge`)
	case !known:
	case rule.Rate != nil && out.Action == fb.FirewallActionAllow:
		t.fail(path+".do", "a rule with a rate matches the requests beyond it, and this one would allow those; use block, log, redirect or challenge")
	case rule.Status != 0 && out.Action != fb.FirewallActionBlock:
		t.fail(path+".status", `only a rule that blocks has a status; remove it, or write "do: block"`)
	case rule.Redirect != "" && out.Action != fb.FirewallActionRedirect:
		t.fail(path+".redirect", `the rule has a URL and does not redirect; remove it, or write "do: redirect"`)
	}
	return out
}

// botRules returns nil where the field is not set.
func (t *translation) botRules(path string, b *tenant.BotActions) *[]uint32 {
	if b == nil {
		return nil
	}
	var list []*fb.FirewallRuleT
	for _, class := range [][2]string{{"good", b.Good}, {"bad", cmp.Or(b.Bad, "block")}, {"unknown", b.Unknown}} {
		at := path + "." + class[0]
		if action, ok := t.firewallAction(at, class[1], ruleActions+orNoAction); ok && (b.Enabled == nil || *b.Enabled) {
			when := t.conditions(at, []tenant.Condition{{Field: "bot", Equals: class[:1]}})
			list = append(list, &fb.FirewallRuleT{Name: t.ruleName(at, "", "bots/"+class[0]), Source: fb.FirewallSourceBot, When: when, Action: action})
		}
	}
	return t.addList(list)
}

// reputationRule returns nil where the field is not set.
func (t *translation) reputationRule(path, written string) *[]uint32 {
	if written == "" {
		return nil
	}
	action, ok := t.firewallAction(path, written, strings.Replace(stoppingActions, "block:", "block:true,on,", 1)+orNoAction)
	if !ok {
		return t.addList(nil)
	}
	when := t.conditions(path, []tenant.Condition{{Field: "reputation", Exists: new(true)}})
	return t.addList([]*fb.FirewallRuleT{{Name: t.ruleName(path, "", "reputation"), Source: fb.FirewallSourceReputation, When: when, Action: action}})
}
