package translate

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits and defaults of firewalls. docs/waf.md lists them.
const (
	maxFirewalls                = 1000
	maxBlockPage    tenant.Size = 64 << 10
	usualLifetime               = tenant.Duration(30 * time.Minute)
	usualDifficulty             = 16
)

type firewallState struct{ firewallRuleCount int }

// policy is what one waf field sets. A part that it leaves alone is zero.
type policy struct {
	mode, onError string
	// rules, bots and reputation are indices into the image's lists. One that is set may have none.
	rules, bots, reputation *[]uint32
	managed                 *managedUse
	block                   *fb.FirewallT
	redirect                *fb.RedirectT
	challenge               *tenant.Challenge
}

type managedUse struct {
	// tuning is as fb.Firewall has it.
	tuning uint32
	action fb.FirewallAction
}

// firewalls gives each route its own. Routes that say the same share one.
func (t *translation) firewalls(d *tenant.Document) {
	var base policy
	if d.WAF != nil {
		base = t.policy("waf", "", d.WAF)
	}
	built := map[string]uint32{}
	for i, route := range t.out.Routes {
		path, written := "waf", d.WAF
		var key []byte
		if i < len(d.Routes) && d.Routes[i].WAF != nil {
			path, written = tenant.IndexPath("routes", i)+".waf", d.Routes[i].WAF
			key, _ = json.Marshal(written) // which has only strings, numbers and flags
		}
		if written == nil || t.exhausted() {
			continue
		}
		number, ok := built[string(key)]
		if !ok {
			if len(built) == maxFirewalls {
				t.fail(path, "the routes have over %d different firewall policies; give one route several paths, or split the tenant", maxFirewalls)
				return
			}
			var own policy
			if key != nil {
				own = t.policy(path, route.Name+"/", written)
			}
			if written.Enabled == nil || *written.Enabled {
				number = t.firewall(path, &own, &base, written.Enabled != nil)
			}
			built[string(key)] = number
		}
		route.Firewall = number
	}
}

// IdleFirewall reports whether a valid tenant has a waf that is not off, and yet guards no route.
func IdleFirewall(d *tenant.Document) bool {
	if d.Template != "" || d.From != "" || d.WAF == nil || d.WAF.Enabled != nil && !*d.WAF.Enabled {
		return false
	}
	t := translation{trustRedacted: true}
	t.document(d)
	return len(t.out.Firewalls) == 0
}

// policy checks a waf field, and adds its lists and its tuning to the image. Rules with no
// name get prefix and their number.
func (t *translation) policy(path, prefix string, w *tenant.WAF) policy {
	p := policy{
		mode:    t.choice(path+".mode", w.Mode, "prevent:prevention,block,on detect:detection,detection_only,log,monitor"),
		onError: t.choice(path+".on_error", w.OnError, "refuse:block,deny,fail,closed allow:continue,pass,open"),
		rules:   t.customRules(path+".rules", prefix, w.Rules), challenge: w.Challenge,
		bots: t.botRules(path+".bots", w.Bots), reputation: t.reputationRule(path+".reputation", w.Reputation),
		block: t.blockResponse(path+".block_response", w.BlockResponse), redirect: t.firewallRedirect(path+".redirect", w.Redirect),
	}
	if w.Challenge != nil {
		t.report(tenant.OutOfRange(path+".challenge", w.Challenge))
	}
	if w.Managed == nil {
		return p
	}
	p.managed = new(managedUse)
	p.managed.action, _ = t.firewallAction(path+".managed.do", cmp.Or(w.Managed.Do, "block"), stoppingActions)
	if tuning := t.tuning(path+".managed", w.Managed); tuning != nil {
		t.out.Tunings = append(t.out.Tunings, tuning)
		p.managed.tuning = uint32(len(t.out.Tunings))
	}
	return p
}

// firewall adds the firewall that a route's policy makes of the tenant's, and returns its
// number. One that would do nothing is left out, and is a mistake if it was asked for by name.
func (t *translation) firewall(path string, own, base *policy, askedFor bool) uint32 {
	out := *cmp.Or(own.block, base.block, &fb.FirewallT{BlockStatus: http.StatusForbidden})
	out.Detect, out.Redirect = cmp.Or(own.mode, base.mode) == "detect", cmp.Or(own.redirect, base.redirect)
	onError := cmp.Or(own.onError, base.onError)
	out.FailOpen = onError == "allow" || onError == "" && out.Detect
	for _, lists := range []*[]uint32{own.rules, base.rules, cmp.Or(own.bots, base.bots), cmp.Or(own.reputation, base.reputation)} {
		if lists != nil {
			out.Lists = append(out.Lists, *lists...)
		}
	}
	managed := cmp.Or(own.managed, base.managed, new(managedUse))
	out.Tuning, out.ManagedAction = managed.tuning, managed.action
	challenge := cmp.Or(own.challenge, base.challenge, new(tenant.Challenge))
	out.ChallengeLifetime, out.ChallengeDifficulty = int64(cmp.Or(challenge.Lifetime, usualLifetime)), byte(cmp.Or(challenge.Difficulty, usualDifficulty))

	whole := !t.partial || path == "waf"
	if len(out.Lists) == 0 && out.Tuning == 0 {
		if askedFor && whole {
			t.fail(path, `the firewall has no rules to apply; write "managed: owasp", or add "rules"`)
		}
		return 0
	}
	if out.Redirect == nil && whole && t.lacksRedirect(&out) {
		t.fail(path, `an action is "redirect", and the firewall does not say where to; add "redirect" and a URL`)
	}
	t.need(image.NeedsWAF)
	t.out.Firewalls = append(t.out.Firewalls, &out)
	t.grow(redirectSize(out.Redirect))
	if out.BlockPage != nil {
		t.grow(len(out.BlockPage.Body) + len(out.BlockPage.ContentType))
	}
	return uint32(len(t.out.Firewalls))
}

func (t *translation) lacksRedirect(f *fb.FirewallT) bool {
	return f.Tuning != 0 && f.ManagedAction == fb.FirewallActionRedirect || slices.ContainsFunc(f.Lists, func(list uint32) bool {
		return slices.ContainsFunc(t.out.FirewallLists[list].Rules, func(rule *fb.FirewallRuleT) bool {
			return rule.Action == fb.FirewallActionRedirect && rule.Redirect == nil
		})
	})
}

func redirectSize(r *fb.RedirectT) int {
	if r == nil {
		return 0
	}
	return tableSize + len(r.Host) + len(r.Path) + len(r.Query) + len(r.Fragment)
}

// blockResponse returns a firewall that has only that, or nil.
func (t *translation) blockResponse(path string, b *tenant.BlockResponse) *fb.FirewallT {
	if b == nil {
		return nil
	}
	t.report(tenant.OutOfRange(path, b))
	out := &fb.FirewallT{BlockStatus: t.blockStatus(path+".status", cmp.Or(b.Status, http.StatusForbidden))}
	if b.Body != "" {
		out.BlockPage = &fb.ErrorPageT{Body: []byte(b.Body), ContentType: cmp.Or(b.ContentType, pageType(b.Body))}
		t.checkPage(path, out.BlockPage, maxBlockPage)
	} else if b.ContentType != "" {
		t.fail(path+".content_type", `there is no page to have a type; add "body", or "file" and the name of a file`)
	}
	return out
}

func (t *translation) blockStatus(path string, status int) uint16 {
	if status/100 == 3 || status == http.StatusNoContent || status == http.StatusResetContent || status == http.StatusPartialContent {
		t.fail(path, `a block cannot have the status %d; use 200 or 400 to 599, or the action "redirect"`, status)
	}
	return uint16(status)
}

// firewallRedirect returns nil for no URL. Nothing of the request goes along unless a variable says so.
func (t *translation) firewallRedirect(path, url string) *fb.RedirectT {
	if url == "" {
		return nil
	}
	out := t.redirect(path, tenant.Redirect{URL: url})
	out.Path, out.SetsQuery = cmp.Or(out.Path, "/"), true
	return out
}

// choice returns the word that was written, in lower case, or "". words is as suggestName's others.
func (t *translation) choice(path, written, words string) string {
	var names []string
	for entry := range strings.FieldsSeq(words) {
		name, _, _ := strings.Cut(entry, ":")
		names = append(names, name)
	}
	word := strings.ToLower(written)
	if word == "" || slices.Contains(names, word) {
		return word
	}
	t.fail(path, "%s cannot be %s; %s", path[strings.LastIndexByte(path, '.')+1:], tenant.Quote(written), suggestName(written, names, words))
	return ""
}
