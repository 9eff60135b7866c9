package store

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// The expression must be spelt as in the indexes claims_by_parent and vacated_by_parent.
const whereCovered = ` WHERE ltrim(host, 'abcdefghijklmnopqrstuvwxyz0123456789-_') = $1 AND tenant <> $2`

// CoversAnother reports whether a wildcard covers an exact host that any tenant but
// name holds, or is still giving up.
func (tx *Tx) CoversAnother(wildcard, name string) (bool, error) {
	return tx.row(`SELECT 1 FROM claims`+whereCovered+` UNION ALL SELECT 1 FROM vacated`+whereCovered+` LIMIT 1`,
		[]any{strings.TrimPrefix(wildcard, "*"), name}, new(int))
}

// LastBody returns the body that a deleted document last had, or nil. A version that
// failed counts only where all did.
func (tx *Tx) LastBody(ref wire.Ref) ([]byte, error) {
	var id uint64
	found, err := tx.row(`SELECT v.id FROM versions v LEFT JOIN rejections r ON r.version_id = v.id
		WHERE v.name = $1 AND v.kind = $2 AND v.sealed IS NOT NULL ORDER BY r.version_id IS NOT NULL, v.version DESC LIMIT 1`,
		[]any{ref.Name, string(ref.Kind)}, &id)
	if !found {
		return nil, err
	}
	return tx.Body(ref, id)
}
