package translate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	everyPath    = "/*"
	maxRouteName = 128
	noGroup      = -1
)

func (t *translation) routes(d *tenant.Document) {
	t.claims = map[claim]int{}
	for i, route := range d.Routes {
		path := tenant.IndexPath("routes", i)
		t.addPatterns(path, route)
		t.addRoute(t.route(path, route, d))
	}
	switch group, ok := t.defaultGroup(); {
	case t.partial:
	case len(d.Origins) > 0 || ok && len(d.Routes) == 0:
		t.addFallback(group)
	case len(d.Routes) > 0:
	case len(t.out.Groups) == 0:
		t.fail("", `the tenant has nothing to answer with; add "origins", a route with "respond", or "from" and a template`)
	default:
		t.fail("origin_groups", `there are several origin groups and no routes; add "routes" that say which paths go to which group`)
	}
	sortPatterns(t.out.Patterns)
	for _, domain := range t.out.Domains {
		sortPatterns(domain.Patterns)
	}
	t.out.Groups = append(t.out.Groups, t.derivedGroups...) // last, so that none is taken for the default
}

func (t *translation) addRoute(route *fb.RouteT) {
	t.out.Routes = append(t.out.Routes, route)
	t.grow(len(route.Name) + len(route.OriginPath) + len(route.Fault))
}

func (t *translation) route(path string, route tenant.Route, d *tenant.Document) *fb.RouteT {
	out := &fb.RouteT{Name: cmp.Or(route.Name, everyPath), Group: noGroup, MaxBody: int64(route.MaxBody), HttpsRedirect: route.HTTPSRedirect}
	if route.Name == "" && len(route.Paths) > 0 {
		out.Name = route.Paths[0]
	}
	if len(route.Name) > maxRouteName || strings.ContainsFunc(route.Name, unicode.IsControl) {
		t.fail(path+".name", "the route's name is too long or has control characters; use one line of up to %d bytes", maxRouteName)
	}
	if route.MaxBody < 0 || route.MaxBody > tenant.MaxSize {
		t.fail(path+".max_body", "max_body cannot be %s; use up to %s, or leave it out for no limit", route.MaxBody, tenant.MaxSize)
	}
	out.Fault = t.routeFault(path, &route)
	out.RuleSets = t.routeRules(path, &route, d)
	out.Cache = t.cachePolicy(path+".cache", route.Cache)
	out.Compression = t.compression(path+".compress", route.Compress)
	out.Signing = t.signing(path+".signed_urls", route.SignedURLs, d)
	if route.Respond != nil {
		if route.OriginGroup != "" || route.OriginPath != "" {
			t.fail(path+".respond", `a route with "respond" reaches no origin; remove either it, or "origin_group" and "origin_path"`)
		}
		out.Respond = t.respond(path+".respond", route.Respond)
		return out
	}
	if len(route.RuleSets) > 0 && len(t.groupIndex) == 0 && route.OriginGroup == "" && route.OriginPath == "" {
		return out // its rules answer, or else it is 404
	}
	if route.OriginPath != "" && t.checkPath(path+".origin_path", route.OriginPath, "?#*") {
		out.OriginPath = escapePath(route.OriginPath)
	}
	out.Group = t.groupOf(path, route.OriginGroup, d)
	return out
}

// defaultGroup returns the group for routes that name none.
func (t *translation) defaultGroup() (int32, bool) {
	if len(t.out.Groups) == 1 {
		return 0, true
	}
	index, ok := t.groupIndex[tenant.DefaultGroup]
	return index, ok
}

func (t *translation) groupOf(path, name string, d *tenant.Document) int32 {
	index, ok := t.groupIndex[name]
	if name == "" {
		index, ok = t.defaultGroup()
	}
	// The other half can bring the default group, or all the named ones.
	mayCome := t.partial && (name == "" || name == tenant.DefaultGroup || d.OriginGroups == nil)
	switch {
	case ok:
		return index
	case mayCome || t.exhausted():
	case len(t.groupIndex) == 0:
		t.fail(path+".origin_group", `the route has no origin to send requests to; add "origins" or "origin_groups" to the tenant, or "respond" to the route`)
	case name == "":
		t.fail(path, `there are several origin groups, and the route names none; add "origin_group"`)
	default:
		t.fail(path+".origin_group", "there is no origin group %s; %s", tenant.Quote(name), suggest(name, slices.Sorted(maps.Keys(t.groupIndex))))
	}
	return noGroup
}

// suggest returns the fix for a word that is none of names.
func suggest(word string, names []string) string {
	const shown = 8
	if guess := tenant.Closest(word, names); guess != "" {
		return "did you mean " + tenant.Quote(guess) + "?"
	}
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, tenant.Quote(name))
	}
	if len(names) > shown {
		quoted = append(quoted, "…")
	}
	return "use one of " + strings.Join(quoted, ", ")
}
