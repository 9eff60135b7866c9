package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) rate(r *fb.Rate) { require(r.Limit() > 0 && r.Per() > 0, "an empty rate") }
