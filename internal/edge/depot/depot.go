// Package depot stores what the cache keeps.
package depot

// Depot is one process's handle on the node's cache.
type Depot struct{}

// Partition is one tenant's part of a Depot.
type Partition struct{}
