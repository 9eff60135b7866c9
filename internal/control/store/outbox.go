package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Letter is an event in the outbox.
type Letter struct {
	// Number is never used twice, and is 0 for no letter.
	Number  int64
	Created time.Time
	Body    string
}

// Courier is how the outbox's delivery stands, for all controls.
type Courier struct {
	wire.WebhookStatus
	// Due is the earliest time for another attempt, and Holder names one that is under way.
	Due    time.Time
	Holder string
}

// AddLetter appends to the outbox, and drops all but its last keep letters.
func (tx *Tx) AddLetter(body string, now time.Time, keep int) error {
	var last int64
	if _, err := tx.row(`SELECT last_number + 1 FROM courier`, nil, &last); err != nil {
		return err
	}
	if err := tx.exec(`INSERT INTO outbox VALUES ($1, $2, $3)`, last, now.UnixMilli(), body); err != nil {
		return err
	}
	dropped, err := tx.count(`DELETE FROM outbox WHERE number <= $1`, last-int64(keep))
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE courier SET last_number = $1, dropped = dropped + $2`, last, dropped)
}

// FirstLetter returns the oldest.
func (tx *Tx) FirstLetter() (l Letter, err error) {
	var created int64
	_, err = tx.row(`SELECT number, created, body FROM outbox ORDER BY number LIMIT 1`, nil, &l.Number, &created, &l.Body)
	l.Created = time.UnixMilli(created)
	return l, err
}

// RemoveLetter returns 1 if the letter was there, and else 0.
func (tx *Tx) RemoveLetter(number int64) (int, error) {
	removed, err := tx.count(`DELETE FROM outbox WHERE number = $1`, number)
	return int(removed), err
}

// ExpireLetters removes those from before a time, and counts them.
func (tx *Tx) ExpireLetters(before time.Time) (int, error) {
	removed, err := tx.count(`DELETE FROM outbox WHERE created < $1`, before.UnixMilli())
	return int(removed), err
}

// Courier returns how delivery stands.
func (tx *Tx) Courier() (c Courier, err error) {
	var due int64
	_, err = tx.row(`SELECT (SELECT COUNT(*) FROM outbox), delivered, dropped, failures, last_error, due, holder FROM courier`, nil,
		&c.Pending, &c.Delivered, &c.Dropped, &c.Failures, &c.LastError, &due, &c.Holder)
	c.Due = time.UnixMilli(due)
	return c, err
}

// SaveCourier replaces it.
func (tx *Tx) SaveCourier(c *Courier) error {
	return tx.exec(`UPDATE courier SET delivered = $1, dropped = $2, failures = $3, last_error = $4, due = $5, holder = $6`,
		c.Delivered, c.Dropped, c.Failures, c.LastError, c.Due.UnixMilli(), c.Holder)
}
