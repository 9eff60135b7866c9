package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// AddText publishes a record for wire.ChallengeLasts, in a new Bearing, whose sequence number it returns.
func (tx *Tx) AddText(r wire.TextRecord, now time.Time) (seq uint64, err error) {
	if seq, err = tx.Steer(); err != nil {
		return 0, err
	}
	return seq, tx.exec(`INSERT INTO dns_texts VALUES ($1, $2, $3, $4) ON CONFLICT (name, value) DO UPDATE SET expires = $3, seq = $4`,
		r.Name, r.Value, now.Add(wire.ChallengeLasts).UnixMilli(), seq)
}

// RemoveText withdraws the record that was added under seq, and not again since.
func (tx *Tx) RemoveText(seq uint64) error {
	return tx.steerIfChanged(`DELETE FROM dns_texts WHERE seq = $1`, seq)
}

// ExpireTexts withdraws the records that have been left too long.
func (tx *Tx) ExpireTexts(now time.Time) error {
	return tx.steerIfChanged(`DELETE FROM dns_texts WHERE expires <= $1`, now.UnixMilli())
}

func (tx *Tx) steerIfChanged(statement string, args ...any) error {
	changed, err := tx.count(statement, args...)
	if changed > 0 {
		_, err = tx.Steer()
	}
	return err
}

// Texts lists the records that are published, in order.
func (tx *Tx) Texts() (list []wire.TextRecord, err error) {
	var r wire.TextRecord
	err = tx.rows(`SELECT name, value FROM dns_texts ORDER BY name, value`, nil, []any{&r.Name, &r.Value}, func() error {
		list = append(list, r)
		return nil
	})
	return list, err
}
