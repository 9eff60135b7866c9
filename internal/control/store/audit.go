package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// AddAudit appends an entry, under the next ID. tenant may be empty.
func (tx *Tx) AddAudit(e wire.AuditEntry, tenant string) error {
	return tx.exec(`INSERT INTO audit VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM audit), $1, $2, $3, $4, $5, $6)`,
		e.Time.UnixMilli(), e.Actor, e.Action, e.Target, tenant, e.Detail)
}

// Audit lists the entries with IDs below before, newest first: all of them, or one tenant's.
func (tx *Tx) Audit(tenant string, before uint64, limit int) ([]wire.AuditEntry, error) {
	where, args := `id < $1`, []any{before, limit}
	if tenant != "" {
		where, args = `tenant = $3 AND `+where, append(args, tenant)
	}
	var (
		e       wire.AuditEntry
		created int64
	)
	list := []wire.AuditEntry{}
	err := tx.rows(`SELECT id, created, actor, action, target, detail FROM audit WHERE `+where+` ORDER BY id DESC LIMIT $2`,
		args, []any{&e.ID, &created, &e.Actor, &e.Action, &e.Target, &e.Detail}, func() error {
			e.Time = time.UnixMilli(created).UTC()
			list = append(list, e)
			return nil
		})
	return list, err
}
