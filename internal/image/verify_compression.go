package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

// compression takes nil for none.
func (v *verifier) compression(c *fb.Compression) {
	if c == nil {
		return
	}
	v.each(c.CodingsLength(), func(i int) { c.Codings(i) })
	v.each(c.TypesLength(), func(i int) { require(len(c.Types(i)) > 0, "an empty media type") })
	c.MinSize()
	c.MaxSize()
}
