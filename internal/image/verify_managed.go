package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) managed(m *fb.Managed) {
	require(m.BodyLimit() >= 0 && m.BodyLimit() <= MaxBodyLimit, "a body limit out of range")
	require(max(m.Paranoia(), m.LogParanoia()) <= MaxParanoia && m.Threshold() >= 0, "a paranoia level or a threshold out of range")
	m.BlocksOversize()
	m.Responses()
	v.each(m.MethodsLength(), func(i int) { m.Methods(i) })
	v.each(m.ContentTypesLength(), func(i int) { m.ContentTypes(i) })
	v.adjustments(m.OverridesLength(), m.Overrides)
	v.adjustments(m.ExclusionsLength(), m.Exclusions)
}

func (v *verifier) adjustments(count int, at func(*fb.Adjustment, int) bool) {
	v.each(count, func(i int) {
		var a fb.Adjustment
		at(&a, i)
		require(int(a.Action()) < len(OverrideNames), "an override with no such action")
		require(int(a.Field()) < len(ExclusionFieldNames) && a.Comparison() <= NameContains, "an exclusion with no such field or comparison")
		require(a.RangesLength()%2 == 0, "a range of rules with no end")
		v.each(a.RangesLength(), func(j int) { a.Ranges(j) })
		v.each(a.TagsLength(), func(j int) { a.Tags(j) })
		v.each(a.NamesLength(), func(j int) { a.Names(j) })
		v.each(a.WhenLength(), func(j int) {
			var condition fb.Condition
			a.When(&condition, j)
			v.condition(&condition)
		})
	})
}
