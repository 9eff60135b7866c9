package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

// condition leaves the meaning of the numbers to package match, which refuses one that it lacks.
func (v *verifier) condition(c *fb.Condition) {
	c.Field()
	c.Name()
	c.Operator()
	c.Length()
	c.TransformsBytes()
	c.Negate()
	c.Size()
	v.each(c.ValuesLength(), func(i int) { c.Values(i) })
}

func (v *verifier) addressSets() {
	v.each(v.tenant.AddressSetsLength(), func(i int) {
		var set fb.AddressSet
		v.tenant.AddressSets(&set, i)
		set.Name()
		set.CompiledBytes()
	})
}
