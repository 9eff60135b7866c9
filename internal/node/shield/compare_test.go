package shield

import (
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
