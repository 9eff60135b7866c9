package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// cachePolicy returns nil where caching is off.
func (t *translation) cachePolicy(string, *tenant.Cache) *fb.CachePolicyT { return nil }
