package shield

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// inherited returns the version of a template whose change turned one image into the next, or "".
func inherited(earlier, later *image.Image) string {
	if earlier.Version() != later.Version() {
		return ""
	}
	return wire.ReleaseTemplate(string(later.Release()))
}

// target is all that decides whether a route's requests succeed, and how fast.
type target struct {
	status      uint16
	maintenance bool
	group       *fb.GroupT
	originPath  string
	egress      string
	// scripts has what scripting says of those of its rule sets that run actions.
	scripts [][]byte
}

// ownStatus is that of a route with no origin group, for a request that none of its rules answers.
func ownStatus(route *fb.Route) uint16 {
	if respond := route.Respond(nil); respond != nil {
		return respond.Status()
	}
	return http.StatusNotFound
}

// targets returns an image's routes in order, and the index of the route that
// each pattern leads to, by the pattern's text.
func targets(img *image.Image) (routes []target, patterns map[string]int) {
	// Egress lists are left out: their refusals are meant, and going back would lift them.
	egress := fmt.Sprint(img.Restricted(), img.Granted())
	groups := make([]*fb.GroupT, img.GroupsLength())
	for i := range groups {
		var group fb.Group
		img.Groups(&group, i)
		groups[i] = group.UnPack()
		groups[i].Name = ""
	}
	var route fb.Route
	scripts := scripting(img)
	for i := range img.RoutesLength() {
		if img.Routes(&route, i); route.Group() < 0 {
			routes = append(routes, target{status: ownStatus(&route), maintenance: edge.Maintenance(&route)})
		} else {
			routes = append(routes, target{group: groups[route.Group()], originPath: string(route.OriginPath()), egress: egress})
		}
		for j := range route.RuleSetsLength() {
			if digest := scripts[route.RuleSets(j)]; digest != nil {
				routes[i].scripts = append(routes[i].scripts, digest)
			}
		}
	}
	patterns = map[string]int{}
	var p fb.Pattern
	add := func(host []byte) {
		patterns[fmt.Sprint(string(host), " ", string(p.Path()), " ", p.Wildcard(), p.Http(), p.Https())] = int(p.Route())
	}
	for i := range img.PatternsLength() {
		img.Patterns(&p, i)
		add(nil)
	}
	var domain fb.Domain
	for i := range img.DomainsLength() {
		img.Domains(&domain, i)
		for j := range domain.PatternsLength() {
			domain.Patterns(&p, j)
			add(domain.Host())
		}
	}
	return routes, patterns
}

// changedRoutes returns the routes of a later image that may get requests which the
// earlier one sent elsewhere. Going back cannot help the others.
func changedRoutes(earlier, later *image.Image) map[uint8]*routeTrial {
	oldRoutes, oldPatterns := targets(earlier)
	routes, patterns := targets(later)
	changed := map[uint8]*routeTrial{}
	add := func(index int) {
		trial := &routeTrial{scripted: routes[index].scripts != nil}
		if index < board.OtherRoute {
			var route fb.Route
			later.Routes(&route, index)
			trial.name, trial.respondsBadly = string(route.Name()), routes[index].status >= 500 && !routes[index].maintenance
		}
		changed[uint8(min(index, board.OtherRoute))] = trial
	}
	for pattern, index := range patterns {
		if old, ok := oldPatterns[pattern]; !ok || !reflect.DeepEqual(oldRoutes[old], routes[index]) {
			add(index)
		}
	}
	// The requests of a pattern that has gone can fall to any route.
	for pattern, old := range oldPatterns {
		if _, kept := patterns[pattern]; kept {
			continue
		}
		for index := range routes {
			if !reflect.DeepEqual(oldRoutes[old], routes[index]) {
				add(index)
			}
		}
	}
	for pattern, index := range patterns {
		old, kept := oldPatterns[pattern]
		if !kept || max(index, old) >= board.OtherRoute {
			continue
		}
		if trial := changed[uint8(index)]; trial != nil && !slices.Contains(trial.replaces, uint8(old)) {
			trial.replaces = append(trial.replaces, uint8(old))
		}
	}
	return changed
}
