package route_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// naiveNormalise is the definition of Path.Normal, a step at a time.
func naiveNormalise(path string) string {
	decoded := []byte(escape.ReplaceAllStringFunc(path, func(text string) string {
		value, _ := strconv.ParseUint(text[1:], 16, 8)
		return string([]byte{byte(value)})
	}))
	for i, c := range decoded {
		if c == '\\' {
			decoded[i] = '/'
		} else if 'A' <= c && c <= 'Z' {
			decoded[i] = c - 'A' + 'a'
		}
	}
	kept, folder := []string{""}, false
	for segment := range strings.SplitSeq(string(decoded), "/") {
		name, _, _ := strings.Cut(segment, ";")
		if folder = name == "" || name == "." || name == ".."; !folder {
			kept = append(kept, name)
		} else if name == ".." && len(kept) > 1 {
			kept = kept[:len(kept)-1]
		}
	}
	if folder {
		kept = append(kept, "")
	}
	return strings.Join(kept, "/")
}

// checkPath holds a path to the model, and its rewriting under every wildcard that
// it could match to the base and the rest of it.
func checkPath(t rapid.TB, path *route.Path, raw string) {
	path.Parse([]byte(raw))
	want := naiveNormalise(raw)
	if string(path.Normal) != want {
		t.Fatalf("%q is normalised to %q, want %q", raw, path.Normal, want)
	}
	for i := range min(len(want), 64) {
		if want[i] != '/' {
			continue
		}
		sent := string(path.AppendRewritten(nil, []byte("/base"), route.Match{Wildcard: true, Fixed: i + 1}))
		if !strings.HasPrefix(sent, "/base/") || naiveNormalise(sent) != "/base"+want[i:] {
			t.Fatalf("%q under %s* is sent as %q", raw, want[:i+1], sent)
		}
	}
}

func TestPathAgreesWithTheModel(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"/", "/", "/", `\`, "%2f", "%5C", ".", "..", "%2e", "%2E%2e", ";", "a", "B", "%41", "%", "%2", "%25", "é"})
	var reused route.Path
	rapid.Check(t, func(t *rapid.T) {
		for _, raw := range rapid.SliceOfN(rapid.SliceOfN(pieces, 0, 16), 20, 20).Draw(t, "paths") {
			checkPath(t, &reused, "/"+strings.Join(raw, ""))
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/", "/a/../B", "/%2e%2e/a%2Fb/.", `/a\..;x/%`, "//a//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) { checkPath(t, new(route.Path), raw) })
}

func TestRewritingKeepsTheClientsSpelling(t *testing.T) {
	for _, c := range []struct{ raw, base, want string }{
		{"/app/a/b", "/", "/a/b"},
		{"/app/a/b", "/v1/", "/v1/a/b"},
		{"/app/", "/v1", "/v1/"},
		{"/APP/A%2Fb//%7e", "/v1", "/v1/A%2Fb//%7e"},
		{"/x/../%61pp/B", "/v1", "/v1/B"},
		{"/app/x/../B/", "/v1", "/v1/B/"},
	} {
		var path route.Path
		path.Parse([]byte(c.raw))
		if got := path.AppendRewritten(nil, []byte(c.base), route.Match{Wildcard: true, Fixed: len("/app/")}); string(got) != c.want {
			t.Errorf("%s with %s: got %s, want %s", c.raw, c.base, got, c.want)
		}
	}
}

// naiveFind scores every pattern. Those of the domain come first, and win ties.
func naiveFind(patterns []*fb.PatternT, path string, https bool) (match route.Match, found bool) {
	best := 0
	for _, p := range patterns {
		score := 0
		switch {
		case https && !p.Https, !https && !p.Http:
		case !p.Wildcard && p.Path == path:
			score = len(path) + 1
		case p.Wildcard && strings.HasPrefix(path, p.Path):
			score = len(p.Path)
		}
		if score > best {
			best, match = score, route.Match{Route: int(p.Route), Wildcard: p.Wildcard, Fixed: len(p.Path)}
		}
	}
	return match, best > 0
}

func TestFindAgreesWithTheModel(t *testing.T) {
	paths := rapid.StringMatching(`/((a|b|ab|a-)/){0,2}(a|b|ab)?`)
	rapid.Check(t, func(t *rapid.T) {
		tenant := &fb.TenantT{Name: "t"}
		draw := func(label string) (patterns []*fb.PatternT) {
			for _, path := range slices.Sorted(slices.Values(rapid.SliceOfDistinct(paths, rapid.ID).Draw(t, label))) {
				for kind := range 4 {
					if wildcard := kind >= 2; (!wildcard || strings.HasSuffix(path, "/")) && rapid.Bool().Draw(t, "has") {
						patterns = append(patterns, &fb.PatternT{
							Path: path, Wildcard: wildcard, Http: kind%2 == 0, Https: kind%2 == 1, Route: uint32(len(tenant.Routes)),
						})
						tenant.Routes = append(tenant.Routes, &fb.RouteT{Group: -1, Respond: &fb.RespondT{Status: 200}})
					}
				}
			}
			return patterns
		}
		own := draw("own")
		tenant.Domains, tenant.Patterns = []*fb.DomainT{{Host: "a.test", Patterns: own}}, draw("shared")
		img, err := image.Open(image.Encode(tenant))
		if err != nil {
			t.Fatal(err)
		}
		var domain fb.Domain
		img.Domains(&domain, 0)
		for _, path := range rapid.SliceOfN(paths, 20, 20).Draw(t, "requests") {
			for _, https := range []bool{false, true} {
				got, found := route.Find(img, &domain, []byte(path), https)
				if want, exists := naiveFind(slices.Concat(own, tenant.Patterns), path, https); got != want || found != exists {
					t.Fatalf("%s, https %v: got %+v %v, want %+v %v", path, https, got, found, want, exists)
				}
			}
		}
	})
}
