package cli

// cacheFlags size a node's cache.
type cacheFlags struct{}
