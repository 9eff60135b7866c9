package store

import (
	"cmp"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Tenure is a time for which every stage served one release of a critical tenant, or one
// version of platform data. Its times are in Unix milliseconds.
type Tenure struct {
	// ID rises from each to the next.
	ID uint64 `json:"id"`
	// Release is, where the tenure Removes, the last that the tenant has had.
	Release `json:"-"`
	Data    wire.DataRef `json:"data"`
	// Removes says that the tenant was deleted, or was not critical.
	Removes bool `json:"-"`
	// Digest is equal for equal content.
	Digest string `json:"digest"`
	Began  int64  `json:"began"`
	// Ended is 0 while it lasts, and Undone unless it was rolled back or quarantined.
	Ended  int64 `json:"ended,omitempty"`
	Undone int64 `json:"undone,omitempty"`
}

// Tenures lists a tenant's, oldest first. One whose version has failed is Undone since then.
func (tx *Tx) Tenures(name string) (list []Tenure, err error) {
	var (
		t                 Tenure
		version, template int64
	)
	err = tx.rows(`SELECT t.id, t.version_id, t.template_id, t.removes, t.digest, t.began, t.ended, t.undone, COALESCE(v.failed, 0), COALESCE(w.failed, 0)
		FROM tenures t LEFT JOIN rejections v ON v.version_id = t.version_id LEFT JOIN rejections w ON w.version_id = t.template_id
		WHERE t.name = $1 ORDER BY t.id`, []any{name},
		[]any{&t.ID, &t.Version, &t.Template, &t.Removes, &t.Digest, &t.Began, &t.Ended, &t.Undone, &version, &template}, func() error {
			if !t.Removes {
				t.Undone = cmp.Or(t.Undone, version, template)
			}
			list = append(list, t)
			return nil
		})
	return list, err
}

// ReplaceTenures writes the differences between two lists of a tenant's.
func (tx *Tx) ReplaceTenures(name string, before, after []Tenure) (err error) {
	stored := make(map[uint64]Tenure, len(before))
	for _, t := range before {
		stored[t.ID] = t
	}
	for _, t := range after {
		if stored[t.ID] != t && err == nil {
			err = tx.exec(`INSERT INTO tenures VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
				ON CONFLICT (name, id) DO UPDATE SET version_id = $3, template_id = $4, ended = $8, undone = $9`,
				name, t.ID, t.Version, t.Template, t.Removes, t.Digest, t.Began, t.Ended, t.Undone)
		}
		delete(stored, t.ID)
	}
	for id := range stored {
		if err == nil {
			err = tx.exec(`DELETE FROM tenures WHERE name = $1 AND id = $2`, name, id)
		}
	}
	return err
}

// Tenancy is what every stage serves of a tenant, as far as the standby fleet cares.
type Tenancy struct {
	Name string
	Seq  uint64
	Release
	Live, Critical bool
	// Quarantined is by the store or by the operator.
	Quarantined bool
}

const (
	saysCritical    = `(v.critical > 0 OR v.critical = 0 AND COALESCE(t.critical, 0) > 0)`
	joinVersions    = ` CROSS JOIN versions v LEFT JOIN versions t ON t.id = s.template_id WHERE v.id = s.version_id AND `
	concernsStandby = ` AND (` + saysCritical + ` OR EXISTS (SELECT 1 FROM tenures WHERE tenures.name = s.name))`
	tenancyColumns  = `, s.name, s.version_id, s.template_id, s.live, s.live AND ` + saysCritical + `,
		s.quarantined <> '' OR EXISTS (SELECT 1 FROM mandates h WHERE h.tenant = s.name AND h.hold) `
)

// Tenancies lists, in order of Seq, those that have changed between two positions, of the
// tenants that are critical or have been. A tenant may come twice.
func (tx *Tx) Tenancies(after, upTo uint64, limit int) (list []Tenancy, err error) {
	var t Tenancy
	err = tx.rows(`SELECT s.seq`+tenancyColumns+`FROM served s`+joinVersions+`s.seq > $1 AND s.seq <= $2`+concernsStandby+
		` UNION ALL SELECT m.seq`+tenancyColumns+`FROM mandates m CROSS JOIN served s`+joinVersions+`s.name = m.tenant AND m.seq > $1 AND m.seq <= $2`+concernsStandby+
		` ORDER BY 1 LIMIT $3`, []any{after, upTo, limit}, []any{&t.Seq, &t.Name, &t.Version, &t.Template, &t.Live, &t.Critical, &t.Quarantined}, func() error {
		list = append(list, t)
		return nil
	})
	return list, err
}
