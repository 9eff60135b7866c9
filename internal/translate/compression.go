package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// compression returns nil where it is off.
func (t *translation) compression(string, *tenant.Compression) *fb.CompressionT { return nil }
