package control

import (
	"crypto/rand"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Nodes may have joined with the start-up token of a store that is lost, with its
// DATA/token. A token that control merely made up must not shut them out, so the lost
// one is kept with node scope. One that the operator chose ends it, as at any start.

// carryStartup follows the loading of a backup. own and lost are the start-up tokens
// that the store and the backup had, and are zero where there was none.
func carryStartup(tx *store.Tx, actor Actor, own, lost store.Token) error {
	switch {
	case own.Hash == nil && lost.Origin == originFile:
		// The next start decides.
		lost.Origin = originBackup
		return tx.SetToken(lost)
	case own.Origin == originFile && lost.Hash != nil:
		return keepForNodes(tx, actor, lost)
	}
	return nil
}

// keepForNodes stores a lost start-up token as one of node scope, unless it is in use.
func keepForNodes(tx *store.Tx, actor Actor, lost store.Token) error {
	if inUse, err := tx.TokenByHash(lost.Hash); inUse.Name != "" || err != nil {
		return err
	}
	lost.Name, lost.Scope, lost.Origin = "restored-nodes-"+strings.ToLower(rand.Text()[:8]), wire.ScopeNode, originBackup
	if err := tx.SetToken(lost); err != nil {
		return err
	}
	return auditToken(tx, actor, "create", lost.Token, "scope node, from the backup's start-up token")
}
