package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) condition(*fb.Condition) {}
