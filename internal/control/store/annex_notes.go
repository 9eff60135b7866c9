package store

import (
	"maps"
	"slices"
	"time"
)

// Notes is a transaction on the annex. A note is sealed to its name and to the store's
// identity, so one that an earlier store has left behind reads as if it were not there.
type Notes struct{ tx *Tx }

// Note is a value, and when it may be removed.
type Note struct {
	Value   []byte
	Expires time.Time
}

func (n Notes) kind() string { return "note/" + n.tx.store.log }

func (n Notes) query(into map[string][]byte, condition string, args ...any) error {
	var name string
	var sealed []byte
	return n.tx.rows(`SELECT name, sealed FROM traffic WHERE `+condition, args, []any{&name, &sealed}, func() error {
		if value, err := n.tx.unseal(sealed, n.kind(), name); err == nil {
			into[name] = value
		}
		return nil
	})
}

// Get returns the values of those of the names that have one.
func (n Notes) Get(names []string) (map[string][]byte, error) {
	found := make(map[string][]byte, len(names))
	if n.tx.store.engine.shared() { // in one round trip
		return found, n.query(found, `name = ANY($1)`, names)
	}
	for _, name := range names {
		if err := n.query(found, `name = $1`, name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Under returns the values of all names that begin with a prefix, and go on in ASCII.
func (n Notes) Under(prefix string) (map[string][]byte, error) {
	found := map[string][]byte{}
	return found, n.query(found, `name >= $1 AND name < $2`, prefix, prefix+"\x7f")
}

// Put stores notes, by their names.
func (n Notes) Put(notes map[string]Note) error {
	in := n.tx.inserter(table{Name: "traffic", Columns: []string{"name", "expires", "sealed"}, types: []string{"TEXT", "BIGINT", "BYTEA"}},
		` ON CONFLICT (name) DO UPDATE SET expires = excluded.expires, sealed = excluded.sealed`)
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		if err := in.add([]any{name, notes[name].Expires.Unix(), n.tx.seal(notes[name].Value, n.kind(), name)}); err != nil {
			return err
		}
	}
	return in.flush()
}

// Remove removes up to limit notes that expire between two times, the earliest first, and counts them.
func (n Notes) Remove(after, before time.Time, limit int) (int64, error) {
	return n.tx.count(`DELETE FROM traffic WHERE name IN (SELECT name FROM traffic WHERE expires > $1 AND expires < $2 ORDER BY expires LIMIT $3)`,
		after.Unix(), before.Unix(), limit)
}
