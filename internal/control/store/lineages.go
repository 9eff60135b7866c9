package store

import "github.com/bulkhead/bulkhead/internal/wire"

// Lineage returns the wire.Entry.Lineage of a tenant's version.
func (tx *Tx) Lineage(tenant string, number uint64) (lineage uint64, err error) {
	// Most stores have no row, and the feed asks for every tenant.
	if tx.anyLineage == nil {
		found, err := tx.row(`SELECT 1 FROM lineages WHERE name > '' LIMIT 1`, nil, new(int))
		if err != nil {
			return 0, err
		}
		tx.anyLineage = &found
	}
	if *tx.anyLineage {
		_, err = tx.row(`SELECT lineage FROM lineages WHERE name = $1 AND version <= $2 ORDER BY version DESC LIMIT 1`, []any{tenant, number}, &lineage)
	}
	return lineage, err
}

// SetLineage gives one to a tenant's newest version, and so to those that follow.
func (tx *Tx) SetLineage(tenant string, number, lineage uint64) error {
	if has, err := tx.Lineage(tenant, number); has == lineage || err != nil {
		return err
	}
	tx.anyLineage = new(true)
	return tx.exec(`INSERT INTO lineages VALUES ($1, $2, $3) ON CONFLICT (name, version) DO UPDATE SET lineage = $3`, tenant, number, lineage)
}

// LineageAt returns that of a tenant with this head. After a deletion, it is the one that a
// new tenant would have. That comes from the clock, since a database that has gone back in
// time uses its version numbers again.
func (tx *Tx) LineageAt(tenant string, head Head) (uint64, error) {
	if head.Live || head.Version == 0 {
		return tx.Lineage(tenant, head.Version)
	}
	deletion, err := tx.Version(head.VersionID)
	return uint64(deletion.Created.UnixMilli()) + deletion.Number, err
}

// Outlived returns the wire.Token.Outlived of a token.
func (tx *Tx) Outlived(token Token) (bool, error) {
	if token.Scope != wire.ScopeTunnel {
		return false, nil
	}
	head, err := tx.Head(wire.TenantRef(token.Tenant))
	if err != nil {
		return false, err
	}
	lineage, err := tx.LineageAt(token.Tenant, head)
	return lineage != token.Lineage, err
}
