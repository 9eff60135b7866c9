package board

// Cache is what the workers share of the cache.
type Cache struct{}
