package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) rules() {
	v.each(v.tenant.RuleSetsLength(), func(i int) {
		var set fb.RuleSet
		v.tenant.RuleSets(&set, i)
		set.Name()
		v.each(set.RulesLength(), func(j int) {
			var rule fb.Rule
			set.Rules(&rule, j)
			v.rule(&rule)
		})
	})
	v.each(v.tenant.ErrorPagesLength(), func(i int) {
		var page fb.ErrorPage
		v.tenant.ErrorPages(&page, i)
		v.errorPage(&page)
	})
}

func (v *verifier) errorPage(page *fb.ErrorPage) {
	page.ContentType()
	page.BodyBytes()
	page.Origin()
	v.each(page.StatusesLength(), func(i int) { page.Statuses(i) })
}

func verifyRedirect(source *fb.Redirect) {
	if redirect := source.UnPack(); redirect != nil {
		require(redirect.Status/100 == 3, "a redirect with another status")
	}
}

func finalStatus(status uint16) bool { return status >= 200 && status <= 599 }

func (v *verifier) rule(rule *fb.Rule) {
	rule.Name()
	rule.Stop()
	rule.SetsCache()
	rule.SetsCompression()
	rule.SetsSigning()
	v.each(rule.WhenLength(), func(i int) {
		var condition fb.Condition
		rule.When(&condition, i)
		v.condition(&condition)
	})
	v.each(rule.ActionsLength(), func(i int) {
		require(int(rule.Actions(i)) < v.tenant.ActionsLength(), "a rule with no such action")
	})
	v.headerChanges(rule.RequestHeadersLength(), rule.RequestHeaders)
	v.headerChanges(rule.ResponseHeadersLength(), rule.ResponseHeaders)
	v.cachePolicy(rule.Cache(nil))
	v.compression(rule.Compression(nil))
	v.signing(rule.Signing(nil))
	plain, secure := int(rule.HttpGroup()), int(rule.HttpsGroup())
	require(max(plain, secure) < v.tenant.GroupsLength() && (plain < 0) == (secure < 0), "a rule with no such origin group")
	rule.Rewrite(nil).UnPack()
	verifyRedirect(rule.Redirect(nil))
	if reply := rule.Reply(nil); reply != nil {
		require(finalStatus(reply.Status()), "a status out of range")
		require(reply.HeadersLength()%2 == 0, "a header with no value")
		reply.BodyBytes()
		v.each(reply.HeadersLength(), func(i int) { reply.Headers(i) })
	}
}

func (v *verifier) headerChanges(count int, at func(*fb.HeaderChange, int) bool) {
	v.each(count, func(i int) {
		var change fb.HeaderChange
		at(&change, i)
		change.Value()
		require(len(change.Name()) > 0 && change.Verb() <= fb.HeaderVerbDelete, "a header change with no name or verb")
	})
}

func (v *verifier) routeRules(route *fb.Route) {
	v.each(route.RuleSetsLength(), func(i int) {
		require(int(route.RuleSets(i)) < v.tenant.RuleSetsLength(), "a route with no such rule set")
	})
}
