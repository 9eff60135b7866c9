package frontdoor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// claim is a kind of request, which only one route may have.
type claim struct{ host, path, protocol string }

// route returns what a route becomes: nothing, one route, or one for each protocol.
func (d *draft) route(r *resource) []servedRoute {
	p := r.properties
	if state := p.get("enabledState"); !state.on(true) {
		leaveOut(state, Lost, "it is disabled")
		return nil
	}
	out := servedRoute{Route: tenant.Route{Name: r.name}, hosts: d.routeHosts(p)}
	if len(out.hosts) == 0 {
		leaveOut(p, Lost, "it has no domain")
		return nil
	}
	protocols := routeProtocols(p.get("supportedProtocols"))
	if out.Paths = d.routePaths(p.get("patternsToMatch"), out.hosts, protocols); len(out.Paths) == 0 {
		leaveOut(p, Security, "it has no path")
		return nil
	}
	if len(protocols) == 1 {
		out.Protocols = protocols
	}
	redirect := p.get("httpsRedirect")
	if out.HTTPSRedirect = redirect.on(false); out.HTTPSRedirect && !slices.Contains(protocols, "http") {
		out.HTTPSRedirect = false
		redirect.note(Differs, "takes only HTTPS, so it has no plain request to redirect; to redirect them, replace its \"protocols\" with \"https_redirect: true\"")
	}
	out.Cache, out.Compress = routeCache(p)
	out.RuleSets = d.ruleSetNames(p.get("ruleSets").targets(ruleSetType), out.Cache)
	if state := p.get("grpcState"); state.on(false) {
		state.note(Differs, "passes gRPC to https:// origins; write h2c:// for one without TLS")
	}
	return d.forward(p, out, protocols)
}

func leaveOut(at *property, level Level, why string) {
	at.note(level, "is left out: %s", why)
	at.owner.properties.skip()
}

func (d *draft) routeHosts(p *property) (hosts []*domain) {
	sources := p.get("customDomains").targets(domainType)
	// Azure refuses a route with no domain, so one that names none means the endpoint's.
	if p.get("linkToDefaultDomain").on(len(sources) == 0) {
		sources = append(sources, d.source)
	}
	seen := map[*domain]bool{nil: true}
	for _, source := range sources {
		if host := d.serve(source); !seen[host] {
			seen[host], hosts = true, append(hosts, host)
		}
	}
	return hosts
}

func routeProtocols(p *property) (protocols []string) {
	for _, item := range p.each() {
		protocols = append(protocols, item.choice("https", "http"))
	}
	if slices.Sort(protocols); protocols == nil {
		return []string{"http", "https"}
	}
	return slices.Compact(protocols)
}

// routePaths returns the patterns that are valid, and that no earlier route has.
func (d *draft) routePaths(patterns *property, hosts []*domain, protocols []string) (paths []string) {
	items := patterns.each()
	if len(items) == 0 {
		items = []*property{patterns}
	}
	if d.im.work += len(items) * len(hosts) * workPerPath; d.im.work > maxWork {
		return nil
	}
	for _, item := range items {
		path := "/*"
		if item != patterns || item.hidden() || item.value.Text() != "" {
			path = rooted(item.text())
		}
		// Its requests go to another route, which may lack this one's rules.
		if item.attempt(Security, "the path "+tenant.Quote(path), func() {
			if item.accepts(tenant.Document{Routes: []tenant.Route{{Paths: []string{path}}}}) {
				d.claim(item, path, hosts, protocols)
			}
		}) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (d *draft) claim(p *property, path string, hosts []*domain, protocols []string) {
	var wanted []claim
	fixed, _, wildcard := strings.Cut(path, "*")
	if fixed = route.Normalise(fixed); wildcard {
		fixed += "*"
	}
	for _, host := range hosts {
		for _, protocol := range protocols {
			c := claim{host.Host, fixed, protocol}
			if other := d.claims[c]; other != nil {
				p.fail("is already a path of %s on %s (letter case does not count)", other, host.Host)
				return
			}
			wanted = append(wanted, c)
		}
	}
	for _, c := range wanted {
		d.claims[c] = p.owner
	}
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

// forward gives a route its origins. One that forwards each protocol as it came may become two.
func (d *draft) forward(p *property, out servedRoute, protocols []string) (routes []servedRoute) {
	if at := p.get("originPath"); at.present() {
		if path := rooted(at.text()); at.accepts(tenant.Document{Routes: []tenant.Route{{OriginPath: path}}}) {
			out.OriginPath = path
		}
	}
	group, forwarding := p.get("originGroup").target(groupType), p.get("forwardingProtocol")
	if group == nil {
		forwarding.skip()
		p.note(Differs, "has no origin group, so what its rules do not answer gets 404")
		out.OriginPath, out.Respond = "", &tenant.Respond{Status: http.StatusNotFound}
		return []servedRoute{out}
	}
	if out.HTTPSRedirect {
		protocols = []string{"https"} // no other request gets as far as an origin
	}
	for _, way := range d.ways(group, forwarding, protocols) {
		next := out
		if next.OriginGroup = way.group; way.protocol != "" {
			next.Protocols = []string{way.protocol}
		}
		if way.group == "" {
			next.OriginPath, next.Respond = "", &tenant.Respond{Status: http.StatusServiceUnavailable}
		}
		routes = append(routes, next)
	}
	return routes
}

// way is the group for the requests of one protocol, or with none for all. A group of "" has no origin in service.
type way struct{ protocol, group string }

// ways reads a forwardingProtocol, for requests that come by some protocols.
func (d *draft) ways(group *resource, forwarding *property, protocols []string) []way {
	switch forwarding.choice("MatchRequest", "HttpsOnly", "HttpOnly") {
	case "HttpsOnly":
		protocols = []string{"https"}
	case "HttpOnly":
		protocols = []string{"http"}
	}
	if len(protocols) == 1 {
		return []way{{group: d.group(group, protocols[0])}}
	}
	secure, plain := d.group(group, "https"), d.group(group, "http")
	if secure == plain {
		return []way{{group: secure}}
	}
	return []way{{"https", secure}, {"http", plain}}
}
