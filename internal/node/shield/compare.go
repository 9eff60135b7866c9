package shield

import (
	"fmt"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// inherited reports whether it was a template's change that turned one image into the next.
func inherited(earlier, later *image.Image) bool { return earlier.Version() == later.Version() }

// target is all that decides whether a route's requests succeed, and how fast.
type target struct {
	status     uint16
	group      *fb.GroupT
	originPath string
	egress     string
}

// targets returns an image's routes in order, and the index of the route that
// each pattern leads to, by the pattern's text.
func targets(img *image.Image) (routes []target, patterns map[string]int) {
	egress := fmt.Sprint(img.Restricted(), img.Granted())
	groups := make([]*fb.GroupT, img.GroupsLength())
	for i := range groups {
		var group fb.Group
		img.Groups(&group, i)
		groups[i] = group.UnPack()
		groups[i].Name = ""
	}
	var route fb.Route
	for i := range img.RoutesLength() {
		if img.Routes(&route, i); route.Group() < 0 {
			routes = append(routes, target{status: route.Respond(nil).Status()})
		} else {
			routes = append(routes, target{group: groups[route.Group()], originPath: string(route.OriginPath()), egress: egress})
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
		trial := new(routeTrial)
		if index < board.OtherRoute {
			var route fb.Route
			later.Routes(&route, index)
			trial.name = string(route.Name())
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
	return changed
}
