package store

import (
	"crypto/rand"
	"strings"
)

// keptEpochs is how many epochs the store remembers. A node whose position is in an
// earlier one replays the log.
const keptEpochs = 100_000

// epoch is an unbroken run of sequence numbers that one process took, under a random
// ID. A database that is put back to an earlier state, even while control runs, takes
// some numbers a second time, but in a new epoch. So an epoch and a number together
// name one history.
type epoch struct {
	id string
	// last is the highest number given out under id, committed or not.
	last uint64
	// begun counts the epochs that this process has begun.
	begun int
}

func newID() string { return strings.ToLower(rand.Text()) }

// extend puts the numbers that tx has taken, those after before, into an epoch. It is
// part of every write that takes one, and not of opening, which must work on a full disk.
func (e *epoch) extend(tx *Tx, before uint64) error {
	latest, err := tx.Epoch()
	if err != nil {
		return err
	}
	unbroken := e.begun > 0 && latest == e.id && before == e.last
	if e.last = tx.counters.LastSeq; unbroken {
		return nil
	}
	e.id = newID()
	if e.begun++; e.begun%1000 == 0 {
		err := tx.exec(`DELETE FROM epochs WHERE first_seq < (SELECT first_seq FROM epochs ORDER BY first_seq DESC LIMIT 1 OFFSET $1)`, keptEpochs)
		if err != nil {
			return err
		}
	}
	return tx.recordEpoch(e.id, before+1)
}

func (tx *Tx) recordEpoch(id string, firstSeq uint64) error {
	return tx.exec(`INSERT INTO epochs VALUES ($1, $2)`, firstSeq, id)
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
