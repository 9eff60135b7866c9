package edge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shownActions bounds the actions in an explanation.
const shownActions = 2000

func ruleLabel(rule *rules.Rule) string { return string(rule.Set) + "/" + string(rule.Name) }

func (c *call) explainRules(out *wire.Explanation) {
	if !c.plan.ruled {
		if c.tenant.image.RuleSetsLength() > 0 {
			out.Notes = append(out.Notes, `The tenant has rule sets, and this route names none; list them in the route's "rule_sets".`)
		}
		return
	}
	book, err := c.tenant.ruleBook()
	if err != nil {
		return // the response says so
	}
	skipped, actions := "the request was refused first", 0
	if out.HTTPSRedirect {
		skipped = "the redirect to HTTPS comes first"
	} else if c.stopped {
		skipped = "the firewall stops the request first"
	}
	for verdict := range c.ruleRun.Verdicts(book, &c.route, c.subject()) {
		rule := verdict.Rule
		explained := wire.ExplainedRule{Set: string(rule.Set), Name: string(rule.Name), Result: wire.RuleNotMatched, Why: verdict.Why}
		switch {
		case !verdict.Tested:
			explained.Result, explained.Why = wire.RuleSkipped, skipped
		case verdict.Matched:
			if explained.Result = wire.RuleMatched; actions < shownActions {
				explained.Actions = c.explainActions(rule)
			}
			if actions += len(explained.Actions); rule == c.ruleRun.Ending() {
				skipped = ruleLabel(rule) + " answers first"
			} else if rule.Source.Stop() {
				skipped = ruleLabel(rule) + " stops the run"
			}
		}
		out.Rules = append(out.Rules, explained)
	}
	if c.scripted {
		out.Notes = append(out.Notes, `Actions are not run here, and may change the request or answer it; try one with "bulkhead action test".`)
	}
}

func (c *call) explainActions(rule *rules.Rule) (actions []wire.ExplainedAction) {
	add := func(action, detail string, value []byte) {
		actions = append(actions, wire.ExplainedAction{Action: action, Detail: detail, Value: string(value[:min(len(value), shownText)])})
	}
	header := func(action string, change *rules.HeaderChange, value []byte) {
		add(action, strings.ToLower(change.Verb.String())+" "+string(change.Field.Name), value)
	}
	for _, change := range rule.RequestHeaders {
		header("request_header", &change, change.AppendValue(nil, c.subject()))
	}
	for i, change := range rule.ResponseHeaders {
		var source fb.HeaderChange
		if rule.Source.ResponseHeaders(&source, i); change.UsesResponse() {
			header("response_header", &change, source.Value()) // no origin has been asked
		} else {
			header("response_header", &change, change.AppendValue(nil, c.subject()))
		}
	}
	if o := rule.Override; o != nil {
		var group fb.Group
		var changed plan
		if changed.override(o, c.secure); o.HTTPGroup >= 0 && c.tenant.image.Groups(&group, int(changed.group)) {
			add("origin_group", "", group.Name())
		}
		for _, setting := range [...]struct {
			action  string
			set, on bool
		}{{"cache", o.SetsCache, o.Cache != nil}, {"compress", o.SetsCompression, o.Compression != nil}, {"signed_urls", o.SetsSigning, o.Signing != nil}} {
			if setting.set {
				add(setting.action, "", strconv.AppendBool(nil, setting.on))
			}
		}
	}
	switch r := rule.Rewrite; {
	case rule.Redirect != nil:
		add("redirect", strconv.Itoa(rule.Redirect.Status), c.location(rule.Redirect))
	case rule.Reply != nil:
		add("respond", strconv.Itoa(rule.Reply.Status), nil)
	case r != nil && r.Fits(c.routedPath()):
		add("rewrite", "", c.explainRewrite(r))
	case r != nil:
		add("rewrite", "does not apply", fmt.Appendf(nil, "what follows the route's pattern does not start with %s", rule.Source.Rewrite(nil).Source()))
	}
	for _, index := range rule.Actions {
		script := &c.tenant.actionSet().Actions[index]
		add("action", script.Name, []byte(c.explainScript(script)))
	}
	if rule.Source.Stop() {
		add("stop", "", nil)
	}
	return actions
}

func (c *call) explainRewrite(r *rules.Rewrite) (target []byte) {
	if r.SetsPath() {
		target, _ = r.AppendPath(nil, c.routedPath(), c.subject(), &c.rewritten)
	}
	query := r.AppendQuery(nil, c.subject())
	if len(query) == 0 && r.SetsQuery() {
		query = []byte("?")
	}
	return append(target, query...)
}

// explainSettings describes the plan, and finds the rule that had the last word on each part.
func (c *call) explainSettings(out *wire.Explanation) {
	caching := c.route.Cache(nil)
	for _, rule := range c.ruleRun.Matched {
		o := rule.Override
		if o != nil && o.SetsCache {
			out.Cache.Rule, caching = ruleLabel(rule), rule.Source.Cache(nil)
		}
		if o != nil && o.SetsCompression {
			out.Compression.Rule = ruleLabel(rule)
		}
		if o != nil && o.SetsSigning {
			out.SignedURLs.Rule = ruleLabel(rule)
		}
	}
	if out.Cache.Enabled = c.plan.cache != nil; out.Cache.Enabled && caching != nil {
		out.Cache.Detail = describeCaching(caching.UnPack())
	}
	if out.Compression.Enabled = c.plan.compress != nil; out.Compression.Enabled {
		out.Compression.Detail = strings.Join(c.plan.compress.Encodings(), ", ")
	}
	out.SignedURLs.Enabled = c.plan.signing != nil
}

// describeCaching words a policy as a tenant file would.
func describeCaching(p *fb.CachePolicyT) string {
	query := map[bool]string{false: "all", true: "none"}[p.IncludeNames]
	if len(p.Names) > 0 {
		query = map[bool]string{false: "exclude ", true: "include "}[p.IncludeNames] + strings.Join(p.Names, " ")
	}
	when := func(set bool, text string) string { return map[bool]string{true: text}[set] }
	return strings.Join(slices.DeleteFunc([]string{
		"query " + query,
		when(p.Ttl >= 0, "ttl "+time.Duration(p.Ttl).String()),
		when(p.DefaultTtl >= 0, "default_ttl "+time.Duration(p.DefaultTtl).String()),
		when(p.StaleWhileRevalidate > 0, "stale_while_revalidate "+time.Duration(p.StaleWhileRevalidate).String()),
		when(p.StaleIfError > 0, "stale_if_error "+time.Duration(p.StaleIfError).String()),
		when(p.ShareAuthorized, "share_authorized"),
		when(p.StripCookies, "strip_cookies"),
		when(p.IgnoreClientDirectives, "ignore_client_directives"),
	}, func(part string) bool { return part == "" }), ", ")
}
