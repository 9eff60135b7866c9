package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

// compression takes nil for none.
func (v *verifier) compression(*fb.Compression) {}
