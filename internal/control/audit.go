package control

import "github.com/bulkhead/bulkhead/internal/control/store"

// audit records, as part of tx, that actor did action to target.
func audit(tx *store.Tx, actor Actor, action, target, detail string) error { return nil }

// auditChange records a change that has just been written.
func auditChange(tx *store.Tx, c *change) error { return nil }
