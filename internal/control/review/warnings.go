package review

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// Warnings returns what is allowed in a document, but is unlikely to be meant. acme says
// that control is known to order certificates.
func Warnings(d *tenant.Document, acme bool) []tenant.Problem {
	var w warnings
	w.checkRules(d)
	w.checkCertificates(d, acme)
	w.checkActions(d)
	return w
}

type warnings []tenant.Problem

func (w *warnings) add(path, message string) {
	*w = append(*w, tenant.Problem{Path: path, Message: message})
}

// checkCertificates warns of what a valid document will not get: HTTPS at a domain.
func (w *warnings) checkCertificates(d *tenant.Document, acme bool) {
	told := acme
	for i, domain := range d.Domains {
		host, hostErr := tenant.CanonicalHost(domain.Host)
		leaves, err := translate.Certificates(domain)
		if hostErr != nil || err != nil {
			continue // translate.Check reports these.
		}
		path := fmt.Sprintf("domains[%d]", i)
		switch {
		case len(leaves) > 0 || certs.Local(host):
		case net.ParseIP(host) != nil || domain.Managed != nil && !*domain.Managed:
			w.add(path, host+" will have no certificate, so it will answer over plain HTTP only; give it `cert` and `key`")
		case !told && domain.Managed == nil:
			told = true
			w.add(path, host+" will have no certificate while ACME is off, and nor will any other domain without one of its own; "+
				"give it `cert` and `key`, or start control with --acme-email")
		}
		for _, leaf := range leaves {
			if time.Now().After(leaf.NotAfter) {
				w.add(path, fmt.Sprintf("the certificate for %s expired on %s; renew it", host, leaf.NotAfter.Format(time.DateOnly)))
			}
		}
	}
}

// checkRules warns of rule sets that never run. Routes that another document may supply
// could name any of them.
func (w *warnings) checkRules(d *tenant.Document) {
	if d.Template != "" || d.From != "" && d.Routes == nil {
		return
	}
	for _, name := range translate.UnusedRuleSets(d) {
		w.add(tenant.KeyPath("rule_sets", name), fmt.Sprintf(
			"no route names the rule set %s, so it never runs; add it to a route, as in `routes: [{paths: /*, rule_sets: [%s]}]`", tenant.Quote(name), name))
	}
}

// awaitsResponse finds a comparison of hook_point with 3, either way round.
var awaitsResponse = lazy.Regexp(`hook_point\s*[!=]==?\s*3\b|\b3\s*[!=]==?\s*[\w.]*hook_point\b`)

// checkActions warns of scripts that never run, or never at the hook that they wait for.
// Rules that another document may supply could name any of them.
func (w *warnings) checkActions(d *tenant.Document) {
	if len(d.Actions) == 0 {
		return
	}
	if d.RuleSets != nil || d.Template == "" && d.From == "" {
		for _, name := range translate.UnusedActions(d) {
			w.add(tenant.KeyPath("actions", name), fmt.Sprintf(
				"no rule names the action %s, so it never runs; add it to a rule, as in `rule_sets: {site: [{then: [{action: %s}]}]}`", tenant.Quote(name), name))
		}
	}
	warned := ""
	for _, script := range translate.Scripts(d) {
		hooked := slices.ContainsFunc(d.Actions[script.Action].Hooks, func(hook string) bool { return strings.EqualFold(hook, "response") })
		if !hooked && script.Action != warned && strings.Contains(script.Code, "hook_point") && awaitsResponse().MatchString(script.Code) {
			warned = script.Action
			w.add(tenant.KeyPath("actions", warned), fmt.Sprintf(
				"the script of %s tests for hook_point 3, but does not run on responses; add `hooks: [request, response]`", tenant.Quote(warned)))
		}
	}
}
