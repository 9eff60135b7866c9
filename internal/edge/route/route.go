// Package route finds the route for a request, reading the image in place.
//
// An exact path beats a wildcard, and the longest wildcard wins. Between equal
// patterns, a route that names the domain beats one for all domains. The order
// of routes in the tenant file never matters. Matching allocates nothing.
package route

import (
	"bytes"
	"sort"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// Match is the pattern that a request met.
type Match struct {
	// Route indexes the image's routes.
	Route    int
	Wildcard bool
	// Fixed is the length of the pattern without its star.
	Fixed int
}

// Find matches a normalised path on one of the image's domains.
func Find(img *image.Image, domain *fb.Domain, path []byte, https bool) (Match, bool) {
	own, shared := domain.PatternsLength(), img.PatternsLength()
	for end, wildcard := len(path), false; end > 0; wildcard = true {
		want := key{path: path[:end], wildcard: wildcard, https: https}
		var pattern fb.Pattern
		if want.search(own, &pattern, func(i int) { domain.Patterns(&pattern, i) }) ||
			want.search(shared, &pattern, func(i int) { img.Patterns(&pattern, i) }) {
			return Match{Route: int(pattern.Route()), Wildcard: wildcard, Fixed: end}, true
		}
		if wildcard {
			end--
		}
		end = bytes.LastIndexByte(path[:end], '/') + 1
	}
	return Match{}, false
}

type key struct {
	path            []byte
	wildcard, https bool
}

// search looks through count sorted patterns, which load puts into pattern.
func (k key) search(count int, pattern *fb.Pattern, load func(i int)) bool {
	first := sort.Search(count, func(i int) bool {
		load(i)
		return bytes.Compare(pattern.Path(), k.path) >= 0
	})
	for i := first; i < count; i++ {
		load(i)
		if !bytes.Equal(pattern.Path(), k.path) {
			break
		}
		if pattern.Wildcard() == k.wildcard && (k.https && pattern.Https() || !k.https && pattern.Http()) {
			return true
		}
	}
	return false
}
