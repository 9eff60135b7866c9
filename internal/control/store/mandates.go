package store

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Mandate is the operator's latest word on a tenant.
type Mandate struct {
	wire.Mandate
	Tenant  string
	Created time.Time
	Seq     uint64
}

// inForce selects the holds, and the releases since $1.
const inForce = `(hold OR created >= $1)`

func (tx *Tx) mandates(where string, args ...any) (list []Mandate, err error) {
	var (
		m       Mandate
		created int64
	)
	err = tx.rows(`SELECT tenant, id, hold, reason, created, seq FROM mandates WHERE `+where, args,
		[]any{&m.Tenant, &m.ID, &m.Hold, &m.Reason, &created, &m.Seq}, func() error {
			m.Created = time.UnixMilli(created).UTC()
			list = append(list, m)
			return nil
		})
	return list, err
}

// Mandate returns a tenant's. Its ID is empty where there is none.
func (tx *Tx) Mandate(tenant string) (Mandate, error) {
	return first(tx.mandates(`tenant = $1`, tenant))
}

// Holds lists the mandates that hold their tenants, in order of name.
func (tx *Tx) Holds() ([]Mandate, error) { return tx.mandates(`hold ORDER BY tenant`) }

// MandatesUnless returns the holds and the releases since a time, or nil if they have that tag.
func (tx *Tx) MandatesUnless(tag string, since time.Time) (*wire.MandateSet, error) {
	var count, times int64
	set := &wire.MandateSet{Items: wire.Mandates{}}
	_, err := tx.row(`SELECT COUNT(*), COALESCE(MAX(seq), 0), CAST(COALESCE(SUM(created), 0) AS BIGINT) FROM mandates WHERE `+inForce,
		[]any{since.UnixMilli()}, &count, &set.Latest, &times)
	if set.Tag = fmt.Sprintf("%x.%x.%x", count, set.Latest, times); set.Tag == tag || err != nil {
		return nil, err
	}
	list, err := tx.mandates(inForce, since.UnixMilli())
	for _, m := range list {
		set.Items[m.Tenant] = m.Mandate
	}
	return set, err
}

// SaveMandate replaces a tenant's, under a new Seq, which wakes the nodes.
func (tx *Tx) SaveMandate(m *Mandate) error {
	m.Seq = tx.Stir()
	return tx.exec(`INSERT INTO mandates VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tenant) DO UPDATE SET id = $2, hold = $3, reason = $4, created = $5, seq = $6`,
		m.Tenant, m.ID, m.Hold, m.Reason, m.Created.UnixMilli(), m.Seq)
}

// RemoveHold forgets a tenant's mandate if it is a hold.
func (tx *Tx) RemoveHold(tenant string) error {
	return tx.exec(`DELETE FROM mandates WHERE tenant = $1 AND hold`, tenant)
}

// PruneReleases removes those from before a time, and all but the latest keep.
func (tx *Tx) PruneReleases(before time.Time, keep int) error {
	return tx.exec(`DELETE FROM mandates WHERE NOT hold AND
		(created < $1 OR seq <= (SELECT seq FROM mandates WHERE NOT hold ORDER BY seq DESC LIMIT 1 OFFSET $2))`, before.UnixMilli(), keep)
}
