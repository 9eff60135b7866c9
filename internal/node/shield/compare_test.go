package shield

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestARouteMayHaveOnlyRules(t *testing.T) {
	with := func(respond *fb.RespondT) *image.Image {
		img, err := image.Open(image.Encode(&fb.TenantT{
			Name: "a", RuleSets: []*fb.RuleSetT{{Name: "site"}}, Patterns: []*fb.PatternT{{Path: "/", Wildcard: true, Http: true}},
			Routes: []*fb.RouteT{{Group: -1, RuleSets: []uint32{0}, Respond: respond}},
		}))
		testkit.Check(t, err)
		return img
	}
	ruled, failing := with(nil), with(&fb.RespondT{Status: 500})
	if same, other := changedRoutes(ruled, ruled), changedRoutes(ruled, failing); len(same) != 0 || len(other) != 1 {
		t.Errorf("the changed routes are %v and %v", same, other)
	}
	var route fb.Route
	ruled.Routes(&route, 0)
	if answers, _ := new(checker).ask(ruled, &route); !answers {
		t.Error("it counts as failing")
	}
}

func TestAnActionsChangeIsOneToTheRoutesThatRunIt(t *testing.T) {
	with := func(change func(*fb.TenantT)) *image.Image {
		s := &fb.TenantT{Name: "a", Kv: []*fb.EntryT{{Name: "n", Value: "1"}}, Secrets: []*fb.EntryT{{Name: "key", Value: "1"}}}
		for i, name := range []string{"a", "b", "plain"} {
			s.Actions = append(s.Actions, &fb.ActionT{Name: name, OnRequest: true, Timeout: 1, Versions: []*fb.ActionVersionT{{Code: "old"}}})
			s.RuleSets = append(s.RuleSets, &fb.RuleSetT{Name: name, Rules: []*fb.RuleT{{HttpGroup: -1, HttpsGroup: -1, Actions: []uint32{uint32(i)}}}})
			s.Routes = append(s.Routes, &fb.RouteT{Group: -1, Respond: &fb.RespondT{Status: 200}, RuleSets: []uint32{uint32(i)}})
			s.Patterns = append(s.Patterns, &fb.PatternT{Path: "/" + name, Http: true, Route: uint32(i)})
		}
		s.RuleSets[2].Rules[0].Actions = nil
		change(s)
		img, err := image.Open(image.Encode(s))
		testkit.Check(t, err)
		return img
	}
	for name, c := range map[string]struct {
		change func(*fb.TenantT)
		want   string
	}{
		"a script":         {func(s *fb.TenantT) { s.Actions[1].Versions[0].Code = "new" }, "[1]"},
		"on_error":         {func(s *fb.TenantT) { s.Actions[0].Required = true }, "[0]"},
		"kv":               {func(s *fb.TenantT) { s.Kv[0].Value = "2" }, "[0 1]"},
		"a secret":         {func(s *fb.TenantT) { s.Secrets = nil }, "[0 1]"},
		"a first action":   {func(s *fb.TenantT) { s.RuleSets[2].Rules[0].Actions = []uint32{2} }, "[2]"},
		"a dropped set":    {func(s *fb.TenantT) { s.Routes[0].RuleSets = nil }, "[0]"},
		"an unused action": {func(s *fb.TenantT) { s.Actions[2].Versions[0].Code = "new" }, "[]"},
	} {
		changed := changedRoutes(with(func(*fb.TenantT) {}), with(c.change))
		if got := fmt.Sprintf("%d", slices.Sorted(maps.Keys(changed))); got != c.want {
			t.Errorf("%s changes the routes %s, want %s", name, got, c.want)
		}
	}
}
