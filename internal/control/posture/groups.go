package posture

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// group is an origin group that requests can reach.
type group struct {
	tenant.OriginGroup
	name string
	// short says that it is written as the top-level origins, and inherited that this is in the template.
	short, inherited bool
}

func (g *group) title() string { return "The origin group " + tenant.Quote(g.name) }

// field is where the group's origins are listed.
func (g *group) field() string {
	if g.short {
		return "origins"
	}
	return tenant.KeyPath("origin_groups", g.name) + ".origins"
}

func (g *group) probeFix() string {
	if g.short {
		return "Move `origins` under `origin_groups.default`, and add `probe: {path: /healthz}` beside it."
	}
	return "Add `probe: {path: /healthz}` under `" + tenant.KeyPath("origin_groups", g.name) + "`."
}

// usedGroups returns those that a tenant's routes, or their rules, send requests to.
// whole is own with its template applied.
func usedGroups(own, whole *tenant.Document) (groups []group) {
	fallback := tenant.DefaultGroup
	if len(whole.Origins) == 0 && len(whole.OriginGroups) == 1 {
		for name := range whole.OriginGroups {
			fallback = name
		}
	}
	var names []string
	if len(whole.Routes) == 0 || len(whole.Origins) > 0 && !coversEveryPath(whole) {
		names = append(names, fallback)
	}
	seen := map[string]bool{}
	for _, route := range whole.Routes {
		if route.OriginGroup != "" {
			names = append(names, route.OriginGroup)
		} else if route.Respond == nil {
			names = append(names, fallback)
		}
		for _, set := range route.RuleSets {
			if !seen[set] {
				seen[set], names = true, appendChosen(names, whole.RuleSets[set])
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name == tenant.DefaultGroup && len(whole.Origins) > 0 {
			groups = append(groups, group{OriginGroup: tenant.OriginGroup{Origins: whole.Origins}, name: name, short: true, inherited: own.Origins == nil})
		} else if g, ok := whole.OriginGroups[name]; ok {
			groups = append(groups, group{OriginGroup: g, name: name, inherited: own.OriginGroups == nil})
		}
	}
	return groups
}

func appendChosen(names []string, rules []tenant.Rule) []string {
	for _, rule := range rules {
		for _, action := range rule.Then {
			if action.OriginGroup != nil {
				names = append(names, action.OriginGroup.Name)
			}
		}
	}
	return names
}

// coversEveryPath reports whether each domain has a route for /*, and so needs none to origins.
func coversEveryPath(d *tenant.Document) bool {
	covered := map[string]bool{}
	for _, route := range d.Routes {
		if len(route.Paths) > 0 && !slices.Contains(route.Paths, "/*") {
			continue
		}
		if len(route.Domains) == 0 {
			return true
		}
		for _, host := range route.Domains {
			covered[host] = true
		}
	}
	return len(covered) > 0 && !slices.ContainsFunc(d.Domains, func(domain tenant.Domain) bool { return !covered[domain.Host] })
}
