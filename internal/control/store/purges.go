package store

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// keptPurgeBytes is how much of each tenant's purges the log keeps, counting
	// purgeOverhead more for each. Those before become one purge of the whole tenant.
	keptPurgeBytes = 2 << 20
	purgeOverhead  = 128
	// The audit log keeps each tenant's latest keptPurgeAudits purges. It is pruned
	// whenever the tenant's total passes a multiple of auditPruneBytes.
	keptPurgeAudits = 10_000
	auditPruneBytes = 64 << 10
)

// PurgeAction is the audit log's word for a purge.
const PurgeAction = "purge"

// AddPurge appends a purge to the log under a new sequence number, which wakes the nodes.
func (tx *Tx) AddPurge(p wire.Purge) (seq uint64, err error) {
	var body []byte
	if len(p.Targets) > 0 {
		if body, err = json.Marshal(p.Targets); err != nil {
			return 0, err
		}
	}
	var before int64
	if _, err := tx.row(`SELECT total FROM purges WHERE tenant = $1 ORDER BY total DESC LIMIT 1`, []any{p.Tenant}, &before); err != nil {
		return 0, err
	}
	seq, total := tx.Stir(), before+int64(len(body))+purgeOverhead
	if err := tx.exec(`INSERT INTO purges VALUES ($1, $2, $3, $4)`, seq, p.Tenant, total, string(body)); err != nil {
		return 0, err
	}
	if total/auditPruneBytes != before/auditPruneBytes {
		err := tx.exec(`DELETE FROM audit WHERE tenant = $1 AND action = $2 AND
			id <= (SELECT id FROM audit WHERE tenant = $1 AND action = $2 ORDER BY id DESC LIMIT 1 OFFSET $3)`, p.Tenant, PurgeAction, keptPurgeAudits)
		if err != nil {
			return 0, err
		}
	}
	if body != nil {
		total -= keptPurgeBytes
	}
	return seq, tx.foldPurges(p.Tenant, total)
}

// foldPurges makes one purge of the whole tenant out of its purges up to a total.
func (tx *Tx) foldPurges(tenant string, total int64) error {
	found, err := tx.row(`SELECT total FROM purges WHERE tenant = $1 AND total <= $2 ORDER BY total DESC LIMIT 1`, []any{tenant, total}, &total)
	if !found {
		return err
	}
	if err := tx.exec(`DELETE FROM purges WHERE tenant = $1 AND total < $2`, tenant, total); err != nil {
		return err
	}
	return tx.exec(`UPDATE purges SET body = '' WHERE tenant = $1 AND total = $2 AND body <> ''`, tenant, total)
}

// Purges returns those after a position, and the position after them. The list ends at
// limit, or with the purge that takes it past maxBytes.
func (tx *Tx) Purges(after uint64, limit, maxBytes int) (list []wire.Purge, next uint64, err error) {
	var (
		seq          uint64
		tenant, body string
	)
	next = tx.counters.LastSeq
	err = tx.rows(`SELECT seq, tenant, body FROM purges WHERE seq > $1 ORDER BY seq LIMIT $2`, []any{after, limit},
		[]any{&seq, &tenant, &body}, func() error {
			p := wire.Purge{Tenant: tenant}
			if json.Unmarshal([]byte(body), &p.Targets) != nil {
				p.Targets = nil
			}
			list, maxBytes = append(list, p), maxBytes-len(body)
			if len(list) < limit && maxBytes > 0 {
				return nil
			}
			next = seq
			return errEnough
		})
	return list, next, err
}
