package cli

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// cacheFlags size a node's cache.
type cacheFlags struct {
	CacheDir    string      `type:"path" placeholder:"DIR" help:"Where the cache is kept (default: cache, in the data folder)."`
	CacheSize   tenant.Size `placeholder:"SIZE" help:"The disk space for all tenants' cached responses (default: half of the disk)."`
	CacheShare  tenant.Size `default:"1GiB" placeholder:"SIZE" help:"The part of that for a tenant with no limits.cache (default ${default})."`
	CacheMemory tenant.Size `default:"64MiB" placeholder:"SIZE" help:"The memory in which each worker keeps cached responses (default ${default})."`
}

const minCacheSize tenant.Size = 64 << 10

func (c *cacheFlags) checkCache() error {
	if min(c.CacheShare, c.CacheMemory) < minCacheSize || c.CacheSize != 0 && c.CacheSize < minCacheSize {
		return fmt.Errorf("--cache-size, --cache-share and --cache-memory must each be at least %s", minCacheSize)
	}
	return nil
}
