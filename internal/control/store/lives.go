package store

import "github.com/bulkhead/bulkhead/internal/wire"

// Life returns the wire.Entry.Life of a tenant's version.
func (tx *Tx) Life(tenant string, number uint64) (life uint64, err error) {
	if number > 2 { // a creation and a deletion come first
		_, err = tx.row(`SELECT version FROM versions WHERE name = $1 AND kind = $2 AND version < $3 AND sealed IS NULL
			ORDER BY version DESC LIMIT 1`, []any{tenant, string(wire.KindTenant), number}, &life)
	}
	return life, err
}
