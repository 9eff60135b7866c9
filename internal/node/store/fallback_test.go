package store

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestFallbacks(t *testing.T) {
	t.Parallel()
	// A step is a release's digit, where 0 has no name, and then g for Good, u for
	// Undoes and q for Quarantined. "-" removes the tenant, or stands for no image.
	for _, c := range []struct{ steps, previous, good, standing string }{
		{"1", "-", "-", "probation"},
		{"1g", "-", "1", "good"},
		{"0", "-", "-", "good"},
		{"0 1 2", "1", "0", "probation"},
		{"1 2 2", "1", "-", "probation"},
		{"1g 2 3", "2", "1", "probation"},
		{"1g 2 3 2u", "1", "1", "probation"},
		{"1 2 3 2u", "1", "-", "probation"},
		{"1 2 3 2u 1u", "-", "-", "probation"},
		{"1 2 3 1u", "-", "-", "probation"},
		{"1g 2 3 4 3u", "2", "1", "probation"},
		{"1 2 3g 4 3u", "-", "3", "good"},
		{"1 2 3 - 4", "-", "-", "probation"},
		{"1 2g 1", "-", "-", "probation"},
		{"1g 2 1u", "-", "1", "good"},
		{"1q", "-", "-", "quarantined"},
		{"1q 2", "-", "-", "probation"},
		{"1g 2 3q - 4", "-", "-", "probation"},
	} {
		s := Open(t.TempDir())
		testkit.Check(t, s.Tidy())
		for step := range strings.FieldsSeq(c.steps) {
			change := Change{Tenant: "shop", Good: strings.Contains(step, "g"), Undoes: strings.Contains(step, "u")}
			if step != "-" {
				change.Image = image.Encode(&fb.TenantT{Name: "shop", Version: uint64(step[0] - '0'), Release: strings.Trim(step[:1], "0")})
			}
			if strings.Contains(step, "q") {
				change.Quarantined = "it crashes"
			}
			testkit.Check(t, s.Commit([]Change{change}, unheard))
		}
		version := func(data []byte) string {
			if img, err := image.Open(data); err == nil {
				return string(rune('0' + img.Version()))
			}
			return "-"
		}
		present, err := s.Standing("shop")
		testkit.Check(t, err)
		standing := map[bool]string{true: "good", false: "probation"}[present.Good]
		if s.Quarantined("shop") != "" {
			standing = "quarantined"
		}
		if previous, good := version(s.Previous("shop")), version(s.LastGood("shop")); previous != c.previous || good != c.good || standing != c.standing {
			t.Errorf("%+v: got %s, %s, %s", c, previous, good, standing)
		}
	}
}
