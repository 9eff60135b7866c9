package frontdoor

import (
	"math"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// compareLength keeps the one bound that decides whether any of them holds.
func compareLength(out *tenant.Condition, operator string, known []*property) {
	var bounds []int
	for _, item := range known {
		bounds = append(bounds, item.number(0, 0, math.MaxInt32-1))
	}
	greater, orEqual := strings.HasPrefix(operator, "Greater"), strings.HasSuffix(operator, "OrEqual")
	bound := slices.Max(bounds)
	if greater {
		bound = slices.Min(bounds)
	}
	switch {
	case out.Field == "path":
		bound++ // for its leading slash
	case out.Field == "body" && bound >= match.MaxBody:
		known[0].note(Differs, "may take a body of no declared length, such as a chunked one, for over %s", tenant.Size(bound))
		compareSize(out, greater, orEqual, tenant.Size(bound))
		return
	}
	switch bound = min(bound, 1_000_000); { // nothing in a request's head is that long
	case greater && orEqual:
		out.LengthGreaterOrEqual = &bound
	case greater:
		out.LengthGreaterThan = &bound
	case orEqual:
		out.LengthLessOrEqual = &bound
	default:
		out.LengthLessThan = &bound
	}
}

// compareSize is for a bound beyond the part of a body that conditions see.
func compareSize(out *tenant.Condition, greater, orEqual bool, bound tenant.Size) {
	out.Field, out.Transform = "body_size", nil
	switch {
	case greater && orEqual:
		out.LargerThan = new(bound - 1)
	case greater:
		out.LargerThan = &bound
	case orEqual:
		out.SmallerThan = new(bound + 1)
	default:
		out.SmallerThan = &bound
	}
}

// sparingShortBodies adds a look at the body to a test for a large one, since a
// body of no declared length counts as larger than any.
func sparingShortBodies(c tenant.Condition) []tenant.Condition {
	if c.LargerThan != nil && !c.Not || c.SmallerThan != nil && c.Not {
		return []tenant.Condition{c, {Field: "body", LengthGreaterOrEqual: new(match.MaxBody)}}
	}
	return []tenant.Condition{c}
}
