package store

import "github.com/bulkhead/bulkhead/internal/wire"

// Entry is a tenant's place in the change log. A tenant has exactly one, which
// each change moves to the end.
type Entry struct {
	Seq     uint64
	Name    string
	Version uint64
	// Body is nil for a deleted tenant.
	Body []byte
}

// LogHead returns the sequence number of the last entry, or 0.
func (tx *Tx) LogHead() (uint64, error) {
	var head uint64
	_, err := tx.row(`SELECT COALESCE(MAX(seq), 0) FROM documents`, nil, &head)
	return head, err
}

// Entries visits up to limit entries after a sequence number, in order, for as
// long as visit returns true.
func (tx *Tx) Entries(after uint64, limit int, visit func(Entry) (bool, error)) error {
	var e Entry
	return tx.rows(`SELECT d.seq, d.name, d.version, v.sealed FROM documents d JOIN versions v ON v.id = d.version_id
		WHERE d.seq > $1 ORDER BY d.seq LIMIT $2`,
		[]any{after, limit}, []any{&e.Seq, &e.Name, &e.Version, &e.Body}, func() (err error) {
			if e.Body, err = tx.unseal(e.Body, string(wire.KindTenant), e.Name); err != nil {
				return err
			}
			more, err := visit(e)
			if err == nil && !more {
				return errEnough
			}
			return err
		})
}
