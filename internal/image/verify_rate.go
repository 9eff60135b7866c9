package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) rate(r *fb.Rate) {
	require(r.Limit() > 0 && r.Per() > 0, "an empty rate")
	v.each(r.ByLength(), func(i int) {
		var key fb.RateKey
		r.By(&key, i)
		key.Field()
		key.Name()
	})
}
