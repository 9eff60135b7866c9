package board

// Purges tells workers that a tenant has been purged.
type Purges struct{}
