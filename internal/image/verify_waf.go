package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) firewalls() {
	t := v.tenant
	v.each(t.TuningsLength(), func(i int) {
		var tuning fb.Managed
		t.Tunings(&tuning, i)
		v.managed(&tuning)
	})
	v.each(t.FirewallListsLength(), func(i int) {
		var list fb.FirewallList
		t.FirewallLists(&list, i)
		v.each(list.RulesLength(), func(j int) {
			var rule fb.FirewallRule
			list.Rules(&rule, j)
			v.firewallRule(&rule)
		})
	})
	v.each(t.FirewallsLength(), func(i int) {
		var firewall fb.Firewall
		t.Firewalls(&firewall, i)
		v.firewall(&firewall)
	})
}

func (v *verifier) firewallRule(rule *fb.FirewallRule) {
	rule.Name()
	verifyRedirect(rule.Redirect(nil))
	require(rule.Action() <= fb.FirewallActionChallenge && rule.Source() <= fb.FirewallSourceReputation, "a firewall rule with no such action")
	require(rule.Status() == 0 || finalStatus(rule.Status()), "a status out of range")
	v.each(rule.WhenLength(), func(i int) {
		var condition fb.Condition
		rule.When(&condition, i)
		v.condition(&condition)
	})
	if rate := rule.Rate(nil); rate != nil {
		v.rate(rate)
	}
}

func (v *verifier) firewall(f *fb.Firewall) {
	f.Detect()
	f.FailOpen()
	verifyRedirect(f.Redirect(nil))
	if page := f.BlockPage(nil); page != nil {
		v.errorPage(page)
	}
	v.each(f.ListsLength(), func(i int) {
		require(int(f.Lists(i)) < v.tenant.FirewallListsLength(), "a firewall with no such rules")
	})
	require(int(f.Tuning()) <= v.tenant.TuningsLength(), "a firewall with no such tuning")
	require(f.ManagedAction() <= fb.FirewallActionChallenge, "a firewall with no such action")
	require(finalStatus(f.BlockStatus()), "a status out of range")
	require(f.ChallengeLifetime() > 0 && f.ChallengeDifficulty() <= 32, "a challenge out of range")
}
