package control

import (
	"errors"
	"math"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// A tunnel's token is for one lineage: the versions of a name that are one owner's. A version
// has that of the one before, a new tenant has a new one, and a tenant that is brought back has
// the one that it had. Each image names its own, so no node mixes two owners during a rollout.

// traceLineage follows the writing of a tenant's version.
func traceLineage(tx *store.Tx, c *change) error {
	name := c.ref.Name
	before, err := tx.LineageAt(name, c.head)
	if err == nil && c.written.Live && c.rewindTo.ID == 0 {
		var lineage uint64
		if lineage, err = c.lineage(tx, before); err == nil {
			err = tx.SetLineage(name, c.written.Version, lineage)
		}
	}
	if err != nil {
		return err
	}
	if after, err := tx.LineageAt(name, c.written); after == before || err != nil {
		return err
	}
	// Nodes and connectors are to hear which tokens are outlived.
	tokens, err := tx.TunnelTokens(name, "", math.MaxInt32)
	for i := 0; i < len(tokens) && err == nil; i++ {
		err = tx.Restamp(tokens[i].Hash[0])
	}
	return err
}

// lineage returns that of the version which c brings back, or else present.
func (c *change) lineage(tx *store.Tx, present uint64) (uint64, error) {
	if c.revives == 0 && (c.source.Path == "" || c.head.Live || c.head.Version == 0) {
		return present, nil
	}
	v, err := c.revived(tx)
	if !v.Live || err != nil {
		return present, err
	}
	body, err := tx.Body(c.ref, v.ID)
	if err != nil {
		return 0, err
	}
	// A file may be someone else's, and a backup another store's.
	then, err := decode(body)
	if hosts := hostsOf(then); err != nil || len(without(slices.Clone(hosts), hostsOf(c.draft.next))) == len(hosts) {
		return present, err
	}
	lineage, err := tx.Lineage(c.ref.Name, v.Number)
	if err != nil {
		return 0, err
	}
	if may, err := c.mayRevive(tx, lineage); !may || err != nil {
		return present, err
	}
	return lineage, nil
}

// revived returns the version that c names, or for a file the last before the deletion.
func (c *change) revived(tx *store.Tx) (store.Version, error) {
	if c.revives == 0 {
		return tx.LastSound(c.ref, c.head.Version, false)
	}
	return tx.Successor(store.Version{Ref: c.ref, Number: c.revives - 1})
}

// mayRevive keeps other owners of the name, whose tokens can roll back too, out of a lineage.
// A tenant's token undoes only the latest deletion, and must be older than that.
func (c *change) mayRevive(tx *store.Tx, lineage uint64) (bool, error) {
	if c.actor.Tenant == "" || c.head.Live {
		return c.actor.Tenant == "", nil
	}
	token, tokenErr := tx.Token(c.actor.Name)
	deletion, deletionErr := tx.Version(c.head.VersionID)
	last, lastErr := tx.LastSound(c.ref, c.head.Version, false)
	deleted, err := tx.Lineage(c.ref.Name, last.Number)
	older := token.Name != "" && token.Created.Before(deletion.Created)
	return older && last.Live && deleted == lineage, errors.Join(tokenErr, deletionErr, lastErr, err)
}
