package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// NumberedVersion returns a document's version with a number, or the zero Version.
func (tx *Tx) NumberedVersion(ref wire.Ref, number uint64) (Version, error) {
	return first(tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND v.version = $3`, ref.Name, string(ref.Kind), min(number, Newest)))
}

// LandedBy returns a document's newest version that had landed at a time, even if it
// has failed since, or the zero Version.
func (tx *Tx) LandedBy(ref wire.Ref, at time.Time) (Version, error) {
	return first(tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND l.landed + 0 <= $3 ORDER BY v.version DESC LIMIT 1`,
		ref.Name, string(ref.Kind), at.UnixMilli()))
}

// ChangedSince lists the documents with a version that has landed or failed after a
// time, or is on its way. It reads no others.
func (tx *Tx) ChangedSince(at time.Time) (refs []wire.Ref, err error) {
	var ref wire.Ref
	err = tx.rows(`SELECT v.kind, v.name FROM landings l CROSS JOIN versions v WHERE v.id = l.version_id AND l.landed > $1
		UNION SELECT v.kind, v.name FROM rejections r CROSS JOIN versions v WHERE v.id = r.version_id AND r.failed > $1
		UNION SELECT 'tenant', name FROM flights
		UNION SELECT 'template', template FROM sweeps`,
		[]any{at.UnixMilli()}, []any{&ref.Kind, &ref.Name}, func() error {
			refs = append(refs, ref)
			return nil
		})
	return refs, err
}
