package frontdoor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// guardSet names the rules by which the import refuses requests, ahead of every route's own.
const guardSet = "closed"

// draft is a tenant in the making.
type draft struct {
	tenant.Document
	im     *importer
	source *resource
	// parts are the resources that it is made of.
	parts map[*resource]bool
	// hosts are in the order of Domains.
	hosts  []*domain
	byHost map[string]*domain
	claims map[claim]*resource
	guards []tenant.Rule
}

func (im *importer) newDraft(source *resource) *draft {
	d := &draft{im: im, source: source, parts: map[*resource]bool{}, byHost: map[string]*domain{}, claims: map[claim]*resource{}}
	d.Name = im.tenantNames.take(strings.ToLower(source.name))
	d.use(source)
	return d
}

// use makes a resource part of the tenant, with its routes, origins or rules.
func (d *draft) use(r *resource) {
	if d.parts[r] {
		return
	}
	if d.parts[r], r.used = true, true; r.kind != profileType {
		for _, child := range r.children {
			d.use(child)
		}
	}
}

// endpoints returns those that the template declares, or gives a route.
func (im *importer) endpoints() (found []*resource) {
	seen := map[*resource]bool{}
	for _, r := range im.ordered {
		if r.kind == routeType {
			r = r.parent
		}
		if r.kind == endpointType && !seen[r] {
			seen[r], found = true, append(found, r)
		}
	}
	return found
}

func (im *importer) endpoint(r *resource) *draft {
	d := im.newDraft(r)
	d.use(r.parent)
	if r.declared != nil {
		if name := r.declared.Body.Get("name"); gaps().MatchString(uniqueGaps().ReplaceAllString(r.declared.Name[len(r.declared.Name)-1], "")) {
			r.await(name) // which names the tenant and its host
		}
	}
	r.properties.ignore("hostName", "originResponseTimeoutSeconds") // the first is Azure's to give; see timeout
	if state := r.properties.get("enabledState"); !state.on(true) {
		state.note(Differs, "is disabled, so a rule in the set %q answers 404; remove it to serve", guardSet)
		d.guards = append(d.guards, tenant.Rule{Name: "endpoint-disabled", Then: answer(http.StatusNotFound)})
	}
	if mutual := r.properties.get("enforceMtls"); mutual.on(false) {
		mutual.note(Differs, "asks for client certificates only on the domains that have mtlsSettings")
	}
	if r.parent.declared == nil && !slices.ContainsFunc(r.parent.children, func(c *resource) bool { return c.kind == securityType }) {
		r.note(Security, r.pos, "has no firewall: %s is not in the template, nor is any security policy that it may have", r.parent)
	}
	var routes []servedRoute
	for _, route := range r.children {
		if im.work <= maxWork {
			routes = append(routes, d.route(route)...)
		}
	}
	if len(routes) == 0 {
		r.note(Differs, r.pos, "has no route that serves, so it answers 404")
		routes = []servedRoute{{Route: tenant.Route{Respond: &tenant.Respond{Status: http.StatusNotFound}}}}
	}
	d.finish(routes)
	return d
}

func answer(status int) []tenant.Action {
	return []tenant.Action{{Respond: &tenant.Respond{Status: status}}}
}

// servedRoute is a route, and its domains. With none it has all.
type servedRoute struct {
	tenant.Route
	hosts []*domain
}

// finish writes the routes, now that all domains are known. Where those differ
// in their WAF policies, a route is written once for each policy.
func (d *draft) finish(routes []servedRoute) {
	if len(d.hosts) == 0 {
		d.serve(d.source)
	}
	shared := len(byPolicy(d.hosts)) == 1
	if shared {
		d.WAF = d.firewall(d.hosts[0].binding)
	}
	added := []string{headerSet}
	if d.addRuleSet(headerSet, d.headerRules()); d.guards != nil {
		added = append(added, guardSet)
		d.addRuleSet(guardSet, d.guards)
	}
	for _, route := range routes {
		route.RuleSets = slices.Concat(added, route.RuleSets)
		if route.hosts == nil {
			route.hosts = d.hosts
		}
		for _, hosts := range byPolicy(route.hosts) {
			out := route.Route
			if !shared {
				out.WAF = d.firewall(hosts[0].binding)
			}
			if len(hosts) < len(d.hosts) {
				for _, host := range hosts {
					out.Domains = append(out.Domains, host.Host)
				}
			}
			d.Routes = append(d.Routes, out)
		}
	}
}

func (d *draft) addRuleSet(name string, rules []tenant.Rule) {
	if d.RuleSets == nil {
		d.RuleSets = map[string][]tenant.Rule{}
	}
	d.RuleSets[name] = rules
}
