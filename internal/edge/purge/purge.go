// Package purge says which cached responses have been purged.
package purge

// Ledger is one process's view of the node's purges.
type Ledger struct{}
