package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

// cachePolicy takes nil for none.
func (v *verifier) cachePolicy(*fb.CachePolicy) {}
