package store

// An epoch is the run of sequence numbers that one opening of the store took, under
// a random ID. A restored copy takes some numbers a second time, but in a new epoch,
// so an epoch and a number together name one history.

// recordEpoch is part of every write that takes a number, and not of opening, which
// must work on a full disk. Only the first call for an ID has an effect.
func (tx *Tx) recordEpoch(id string, firstSeq uint64) error {
	return tx.exec(`INSERT INTO epochs VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, firstSeq, id)
}

// Epoch returns the ID of the latest epoch.
func (tx *Tx) Epoch() (id string, err error) {
	_, err = tx.row(`SELECT id FROM epochs ORDER BY first_seq DESC LIMIT 1`, nil, &id)
	return id, err
}

// Vouches reports whether a position that was read in an epoch is one in this
// store's own history.
func (tx *Tx) Vouches(epoch string, seq uint64) (bool, error) {
	var last uint64
	known, err := tx.row(`SELECT COALESCE((SELECT MIN(first_seq) - 1 FROM epochs WHERE first_seq > e.first_seq), $1)
		FROM epochs e WHERE id = $2`, []any{tx.counters.LastSeq, epoch}, &last)
	return known && seq <= last, err
}
