package frontdoor

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// binding is a WAF policy as a security policy puts it on a domain.
type binding struct {
	by, policy *resource
	// paths are the patterns that it covers, in lower case.
	paths []string
	at    *property
}

type profileHost struct {
	profile *resource
	host    string
}

func (b *binding) same(other *binding) bool {
	return b == other || b != nil && other != nil && b.policy == other.policy && slices.Equal(b.paths, other.paths)
}

func (im *importer) readAssociations() {
	for _, r := range im.all[securityType] {
		p := r.properties.get("parameters")
		p.get("type").choice("WebApplicationFirewall")
		policy := p.get("wafPolicy").target(policyType)
		switch {
		case policy == nil:
			p.note(Security, "is left out: it names no WAF policy")
			p.skip()
			continue
		case policy.declared == nil:
			p.get("wafPolicy").note(Security, "leaves its domains with NO FIREWALL: %s is not in the template; export the two together, or import it by itself and copy its \"waf\"", policy)
		}
		if whole := p.get("isProfileLevel"); whole.on(false) {
			im.bind(r.parent, &binding{r, policy, []string{"/*"}, whole})
		}
		for _, association := range p.get("associations").list() {
			paths := coveredPaths(association.get("patternsToMatch"))
			for _, item := range association.get("domains").list() {
				kind := domainType
				if strings.Contains(strings.ToLower(item.value.Get("id").Text()), "/afdendpoints/") {
					kind = endpointType
				}
				if target := item.target(kind); target != nil {
					im.bind(target, &binding{r, policy, paths, item})
				}
			}
		}
	}
}

// coveredPaths takes a pattern that cannot be read for all paths.
func coveredPaths(patterns *property) (paths []string) {
	for _, item := range patterns.each() {
		path := strings.ToLower(rooted(item.word()))
		if item.hidden() || !item.accepts(tenant.Document{WAF: &tenant.WAF{Rules: []tenant.WAFRule{outside([]string{path})}}}) {
			path = "/*"
		}
		paths = append(paths, path)
	}
	if paths == nil {
		return []string{"/*"}
	}
	return paths
}

func (im *importer) bind(target *resource, b *binding) {
	switch first := im.bindings[target]; {
	case first == nil:
		im.bindings[target] = b
		im.wildcards[profileHost{target.parent, strings.ToLower(target.properties.value.Get("hostName").Text())}] = b
	case first.policy == b.policy:
		first.paths = slices.Concat(first.paths, b.paths)
	default:
		b.at.note(Security, "does not put %s on %s, which has %s: a domain has one policy", b.policy, target, first.policy)
	}
}

// bindingOf returns a domain's policy, or else that of its wildcard or its profile.
func (im *importer) bindingOf(source *resource, host string) *binding {
	if b := im.bindings[source]; b != nil || source.parent == nil {
		return b
	}
	if _, above, _ := strings.Cut(host, "."); source.kind == domainType {
		return cmp.Or(im.wildcards[profileHost{source.parent, "*." + above}], im.bindings[source.parent])
	}
	return im.bindings[source.parent]
}

// noteIdleAssociations lists those whose domains cannot be found, since each may be one that a tenant has.
func (im *importer) noteIdleAssociations() {
	for target, b := range im.bindings {
		if !target.used && target.declared == nil {
			b.at.note(Security, "does not put %s on %s, which is not in the template", b.policy, target)
		}
	}
}

// byPolicy groups the domains that are guarded alike.
func byPolicy(hosts []*domain) (groups [][]*domain) {
	for _, host := range hosts {
		i := slices.IndexFunc(groups, func(group []*domain) bool { return group[0].binding.same(host.binding) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], host)
	}
	return groups
}

// firewall returns the waf of the domains that have a binding, or nil.
func (d *draft) firewall(b *binding) *tenant.WAF {
	if b == nil {
		return nil
	}
	d.use(b.policy)
	waf := *d.im.policy(b.policy)
	if d.im.work <= maxWork {
		text, _ := json.Marshal(waf) // which has only strings, numbers and flags
		d.im.work += len(text) / bytesPerWork
	}
	if !slices.Contains(b.paths, "/*") {
		waf.Rules = slices.Concat([]tenant.WAFRule{outside(b.paths)}, waf.Rules)
	}
	return &waf
}

// outside lets by what a policy does not cover. No imported rule has a space in its name.
func outside(paths []string) tenant.WAFRule {
	return tenant.WAFRule{Name: "other paths", Do: "allow", When: []tenant.Condition{{Field: "path", Wildcard: paths, Transform: []string{"lowercase"}, Not: true}}}
}
