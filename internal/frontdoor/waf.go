package frontdoor

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// firewall is a WAF policy in the making.
type firewall struct {
	tenant.WAF
	challenges bool
}

func (im *importer) policy(r *resource) *tenant.WAF {
	if im.policies[r] != nil {
		return im.policies[r]
	}
	f, settings := new(firewall), r.properties.get("policySettings")
	f.Mode = map[string]string{"Prevention": "prevent", "Detection": "detect"}[settings.get("mode").choice("Prevention", "Detection")]
	f.BlockResponse = blockResponse(settings)
	f.readRedirect(settings.get("redirectUrl"))
	f.readCustomRules(r.properties.get("customRules").get("rules"))
	for _, set := range r.properties.get("managedRules").get("managedRuleSets").list() {
		f.readManaged(set)
	}
	if !settings.get("requestBodyCheck").on(true) && f.Managed != nil {
		f.Managed.BodyLimit = new(tenant.Size(0))
	}
	settings.ignore("captchaExpirationInMinutes") // a CAPTCHA is a challenge here
	if minutes := settings.get("javascriptChallengeExpirationInMinutes").number(30, 1, 1440); f.challenges && minutes != 30 {
		f.Challenge = &tenant.Challenge{Lifetime: tenant.Duration(minutes) * tenant.Duration(time.Minute)}
	}
	idle := f.Managed == nil && f.Bots == nil && !slices.ContainsFunc(f.Rules, func(rule tenant.WAFRule) bool { return rule.Enabled == nil })
	if !settings.get("enabledState").on(true) || idle {
		f.Enabled = new(false)
	}
	im.policies[r] = &f.WAF
	return &f.WAF
}

func blockResponse(settings *property) *tenant.BlockResponse {
	var out tenant.BlockResponse
	keep := func(p *property, next tenant.BlockResponse) {
		if p.accepts(tenant.Document{WAF: &tenant.WAF{BlockResponse: &next}}) {
			out = next
		}
	}
	status, page := settings.get("customBlockResponseStatusCode"), settings.get("customBlockResponseBody")
	keep(status, tenant.BlockResponse{Status: unless(status.number(http.StatusForbidden, 200, 599), http.StatusForbidden)})
	if body, err := base64.StdEncoding.DecodeString(page.word()); err != nil {
		page.fail("is not base64")
	} else {
		text := strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "?")
		keep(page, tenant.BlockResponse{Status: out.Status, Body: strings.ReplaceAll(text, "{{azure-ref}}", "{request_id}")})
	}
	if out == (tenant.BlockResponse{}) {
		return nil
	}
	return &out
}

func (f *firewall) readRedirect(p *property) {
	var url string
	if p.hidden() {
		url = "https://" + strings.TrimPrefix(p.host(), "*.") + "/"
	} else {
		url = strings.NewReplacer("{", "%7B", "}", "%7D").Replace(p.word())
	}
	if p.accepts(tenant.Document{WAF: &tenant.WAF{Redirect: url}}) {
		f.Redirect = url
	}
}

var firewallActions = map[string]string{
	"allow": "allow", "block": "block", "log": "log", "redirect": "redirect", "jschallenge": "challenge", "captcha": "captcha",
}

func (f *firewall) action(p *property) string {
	action := lookup(p, firewallActions)
	switch {
	case action == "captcha":
		p.note(Security, "has a proof of work in place of a CAPTCHA, which does not tell a person from a program")
		action = "challenge"
	case action == "redirect" && f.Redirect == "":
		p.note(Differs, "blocks in place of a redirect, since it has no redirectUrl")
		action = "block"
	}
	f.challenges = f.challenges || action == "challenge"
	return action
}

// readCustomRules lists them in the order of their priorities.
func (f *firewall) readCustomRules(list *property) {
	taken := names{}
	for _, p := range list.list() {
		var rule tenant.WAFRule
		name := taken.take(cmp.Or(cleanName(p.get("name").text()), "rule"))
		if p.attempt(Security, "the rule "+name, func() { rule = f.customRule(p, name) }) {
			f.Rules = append(f.Rules, rule)
		}
	}
	slices.SortStableFunc(f.Rules, func(a, b tenant.WAFRule) int { return cmp.Compare(*a.Priority, *b.Priority) })
	for i := range f.Rules {
		f.Rules[i].Priority = nil
	}
}

func (f *firewall) customRule(p *property, name string) tenant.WAFRule {
	rule := tenant.WAFRule{Name: name, Do: f.action(p.get("action"))}
	if !p.get("enabledState").on(true) {
		rule.Enabled = new(false)
	}
	conditions, aim := p.get("matchConditions"), refuses
	if rule.Do == "allow" {
		aim = admits
	}
	for _, item := range conditions.list() {
		tests := firewallCondition(item, aim)
		if rule.When = append(rule.When, tests...); aim == admits && tests[0].Not && (item.value.Needs() != nil || item.value.Secret()) {
			item.fail("is negated and has a placeholder, so it would allow too much")
		}
	}
	if rule.When == nil {
		conditions.fail("has no condition")
	}
	if p.get("ruleType").choice("MatchRule", "RateLimitRule") == "RateLimitRule" {
		rule.Rate = rate(p)
	} else {
		p.ignore("rateLimitThreshold", "rateLimitDurationInMinutes", "groupBy")
	}
	p.accepts(tenant.Document{WAF: &tenant.WAF{Rules: []tenant.WAFRule{rule}, Redirect: f.Redirect}})
	rule.Priority = new(p.get("priority").number(0, 0, math.MaxInt32))
	return rule
}

// rate returns nil for a threshold of 0, which every request is beyond.
func rate(p *property) *tenant.Rate {
	threshold := p.get("rateLimitThreshold")
	if !threshold.present() {
		threshold.fail("is missing")
	}
	minutes := max(p.get("rateLimitDurationInMinutes").number(1, 0, 1440), 1)
	out := &tenant.Rate{Limit: min(threshold.number(0, 0, math.MaxInt32), 100_000_000), Per: tenant.Duration(minutes) * tenant.Duration(time.Minute)}
	for _, item := range p.get("groupBy").list() {
		key := lookup(item.get("variableName"), map[string]string{"socketaddr": "socket_ip", "geolocation": "country", "none": "none"})
		if out.By = append(out.By, tenant.RateKey{Field: key}); key == "country" {
			needsCountries(p.owner)
		}
	}
	if out.By == nil {
		out.By = []tenant.RateKey{{Field: "socket_ip"}}
	}
	if out.Limit == 0 {
		return nil
	}
	return out
}
