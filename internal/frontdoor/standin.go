package frontdoor

import "github.com/bulkhead/bulkhead/internal/tenant"

// standIns makes something of the parts that no endpoint in the template has.
// Beside endpoints, a WAF policy becomes a template. Without any, it becomes a
// tenant that can be tried, and so do the parts of each profile.
func (im *importer) standIns(hasEndpoints bool) (drafts []*draft) {
	seen := map[*resource]bool{}
	for _, r := range im.ordered {
		if r.kind == originType || r.kind == ruleType {
			r = r.parent
		}
		if (r.kind == groupType || r.kind == ruleSetType || r.kind == domainType) && !hasEndpoints && !seen[r.parent] && len(drafts) <= maxTenants {
			seen[r.parent], drafts = true, append(drafts, im.looseParts(r.parent))
		}
	}
	for _, policy := range im.all[policyType] {
		if policy.used {
			continue
		}
		d := im.newDraft(policy)
		if drafts = append(drafts, d); hasEndpoints {
			d.Name, d.Template, d.WAF = "", d.Name, im.policy(policy)
			policy.note(Security, policy.pos, "guards no domain in the template, so it becomes a template; a tenant takes it with \"from: %s\"", d.Template)
			continue
		}
		policy.note(Differs, policy.pos, "has no endpoint in the template, so it gets a tenant of its own; copy \"waf\" from there to those that it guards")
		d.serve(policy)
		d.Origins, d.WAF = []tenant.Origin{im.missingOrigin(policy, "https")}, im.policy(policy)
	}
	return drafts
}

// looseParts gives a profile with no endpoint one route, which has all of its domains and rule sets.
func (im *importer) looseParts(profile *resource) *draft {
	d := im.newDraft(profile)
	profile.note(Differs, profile.pos, "has no endpoint or route in the template, so one route has all of its domains and rule sets")
	var route tenant.Route
	var sets []*resource
	for _, r := range im.ordered {
		if r.kind == originType || r.kind == ruleType {
			r = r.parent
		}
		switch {
		case r.parent != profile:
		case r.kind == domainType:
			d.serve(r)
		case r.kind == ruleSetType:
			sets = append(sets, r)
		case r.kind == groupType:
			if name := d.group(r, "https"); route.OriginGroup == "" {
				route.OriginGroup = name
			}
		}
	}
	if route.RuleSets = d.ruleSetNames(sets, nil); route.OriginGroup == "" {
		route.OriginGroup = d.group(profile, "https")
	}
	d.finish([]servedRoute{{Route: route}})
	return d
}
