package store

import (
	"encoding/json"
	"os"
)

// Cursor is a position in a change log.
type Cursor struct {
	Log string `json:"log"`
	Seq uint64 `json:"seq"`
}

// Cursor returns the cursor last saved. A lost one is zero, which costs a replay.
func (s *Store) Cursor() Cursor { return s.position("cursor") }

// SaveCursor records that all up to cursor has been committed.
func (s *Store) SaveCursor(cursor Cursor) error {
	data, err := json.Marshal(cursor)
	if err == nil {
		err = writeFile(s.root+"cursor.new", data, true)
	}
	if err != nil {
		return err
	}
	return rename(s.root+"cursor.new", s.root+"cursor")
}

// Reach returns the reach last saved. A lost or torn one is zero, which costs a replay.
func (s *Store) Reach() Cursor { return s.position("reach") }

// SaveReach records, before a Commit, that the store may hold changes up to reach.
func (s *Store) SaveReach(reach Cursor) error {
	data, err := json.Marshal(reach)
	if err != nil {
		return err
	}
	return writeFile(s.root+"reach", data, true)
}

func (s *Store) position(file string) Cursor {
	var cursor Cursor
	if data, err := os.ReadFile(s.root + file); err != nil || json.Unmarshal(data, &cursor) != nil {
		return Cursor{}
	}
	return cursor
}
