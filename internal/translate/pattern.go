package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// allDomains stands for the host of a route that names none.
const allDomains = ""

// claim is a kind of request that only one route may have.
type claim struct {
	host, path      string
	wildcard, https bool
}

// addPatterns adds the patterns of the route that is to be added next.
func (t *translation) addPatterns(path string, r tenant.Route) {
	http, https := t.protocols(path, r)
	hosts := t.routeHosts(path+".domains", r.Domains)
	paths := r.Paths
	if t.refuseEmpty(path+".paths", paths, "every path") || paths == nil {
		paths = []string{everyPath}
	}
	before := t.patterns
	if t.patterns += len(paths) * len(hosts); t.patterns > maxPatterns {
		if before <= maxPatterns {
			t.fail(path, "the routes have over %d paths, counting each once for every domain that its route names; use wildcards, or name fewer domains", maxPatterns)
		}
		return
	}
	for i, text := range paths {
		at := tenant.IndexPath(path+".paths", i)
		pattern := t.pattern(at, text)
		if pattern == nil {
			continue
		}
		pattern.Http, pattern.Https = http, https
		for _, host := range hosts {
			if other, taken := t.claim(host, pattern); taken {
				t.refuseDuplicate(at, text, other)
				break
			}
			t.attach(host, pattern)
		}
	}
}

func (t *translation) refuseDuplicate(path, text string, other int) {
	if other == len(t.out.Routes) {
		t.fail(path, "the path %s is in this route twice (letter case does not count); remove one", tenant.Quote(text))
		return
	}
	t.fail(path, "the path %s is already taken by route %d (letter case does not count); remove one, or give them different domains or protocols",
		tenant.Quote(text), other+1)
}

// refuseEmpty reports a list that is written but empty: taking it for the
// default would turn "none" into "all".
func (t *translation) refuseEmpty(path string, list []string, meaning string) bool {
	if list == nil || len(list) > 0 {
		return false
	}
	t.fail(path, "the list is empty, so the route would match nothing; fill it in, or leave the field out for %s", meaning)
	return true
}

func (t *translation) protocols(path string, r tenant.Route) (http, https bool) {
	if t.refuseEmpty(path+".protocols", r.Protocols, "both protocols") || r.Protocols == nil {
		return true, true
	}
	for i, protocol := range r.Protocols {
		switch strings.ToLower(protocol) {
		case "http":
			http = true
		case "https":
			https = true
		default:
			t.fail(tenant.IndexPath(path+".protocols", i), "%s is not a route's protocol; use http or https", tenant.Quote(protocol))
		}
	}
	if r.HTTPSRedirect && https && !http {
		t.fail(path+".https_redirect", `the route takes no HTTP requests, so it has none to redirect; remove "protocols"`)
	}
	return http, https
}

// routeHosts returns the canonical hosts that a route names, once each.
func (t *translation) routeHosts(path string, domains []string) []string {
	if domains == nil {
		return []string{allDomains}
	}
	t.refuseEmpty(path, domains, "all domains")
	var hosts []string
	for i, domain := range domains {
		switch host, err := tenant.CanonicalHost(domain); {
		case err != nil:
			t.fail(tenant.IndexPath(path, i), "%v", err)
		case t.hosts[host] == nil && !t.partial:
			t.fail(tenant.IndexPath(path, i), `%q is not one of the tenant's domains; add it to the top-level "domains", or take it out of the route`, host)
		default:
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (t *translation) pattern(path, text string) *fb.PatternT {
	fixed, wildcard := text, strings.HasSuffix(text, everyPath)
	if wildcard {
		fixed = strings.TrimSuffix(text, "*")
	}
	if !t.checkPath(path, fixed, "?#*") {
		return nil
	}
	return &fb.PatternT{Path: route.Normalise(fixed), Wildcard: wildcard, Route: uint32(len(t.out.Routes))}
}

// claim takes a pattern's requests on host, or returns the route that has them.
func (t *translation) claim(host string, pattern *fb.PatternT) (other int, taken bool) {
	for _, https := range [...]bool{false, true} {
		if https && !pattern.Https || !https && !pattern.Http {
			continue
		}
		wanted := claim{host, pattern.Path, pattern.Wildcard, https}
		if other, taken = t.claims[wanted]; taken {
			return other, true
		}
		t.claims[wanted] = int(pattern.Route)
	}
	return 0, false
}

func (t *translation) attach(host string, pattern *fb.PatternT) {
	t.grow(len(pattern.Path))
	if host == allDomains {
		t.out.Patterns = append(t.out.Patterns, pattern)
	} else if domain := t.hosts[host]; domain != nil {
		domain.Patterns = append(domain.Patterns, pattern)
	}
}

// addFallback sends /* to a group, on each domain for which no route has /*.
// A route that has it for one protocol keeps the fallback from the other too:
// that is how a tenant turns plain HTTP off.
func (t *translation) addFallback(group int32) {
	if slices.ContainsFunc(t.out.Patterns, isEveryPath) {
		return
	}
	var open []string
	for _, domain := range t.out.Domains {
		if !slices.ContainsFunc(domain.Patterns, isEveryPath) {
			open = append(open, domain.Host)
		}
	}
	if len(open) == len(t.out.Domains) {
		open = []string{allDomains}
	}
	pattern := &fb.PatternT{Path: "/", Wildcard: true, Http: true, Https: true, Route: uint32(len(t.out.Routes))}
	for _, host := range open {
		t.attach(host, pattern)
	}
	t.addRoute(&fb.RouteT{Name: everyPath, Group: group})
}

func isEveryPath(pattern *fb.PatternT) bool { return pattern.Wildcard && pattern.Path == "/" }

func sortPatterns(patterns []*fb.PatternT) {
	rank := func(pattern *fb.PatternT) int {
		if pattern.Wildcard {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(patterns, func(a, b *fb.PatternT) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), rank(a)-rank(b))
	})
}
