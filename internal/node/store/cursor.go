package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// reachSize is more than a reach takes.
const reachSize = 512

// Cursor is a position in a change log, as one stage sees it.
type Cursor struct {
	Log   string `json:"log"`
	Seq   uint64 `json:"seq"`
	Stage int    `json:"stage,omitempty"`
}

// Cursor returns the cursor last saved. A lost one is zero, which costs a replay.
func (s *Store) Cursor() Cursor { return s.position("cursor") }

// SaveCursor records that all up to cursor has been committed. It syncs the store
// first, and so never runs ahead of it.
func (s *Store) SaveCursor(cursor Cursor) error {
	data, err := json.Marshal(cursor)
	if err = errors.Join(err, s.Sync()); err != nil {
		return err
	}
	return s.save("cursor", data)
}

// Reach returns the reach last saved. A lost or torn one is zero, which costs a replay.
func (s *Store) Reach() Cursor { return s.position("reach") }

// SaveReach records, before a change, that the store may hold changes up to reach.
// It is one write in place with no sync: the reach matters only where control is
// restored to a moment after the cursor, which follows within a second.
func (s *Store) SaveReach(reach Cursor) error {
	data, err := json.Marshal(reach)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.root+"reach", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, bytes.Repeat([]byte(" "), max(reachSize-len(data), 0))...))
	return errors.Join(err, file.Close())
}

func (s *Store) position(file string) Cursor {
	var cursor Cursor
	if data, err := os.ReadFile(s.root + file); err != nil || json.Unmarshal(data, &cursor) != nil {
		return Cursor{}
	}
	return cursor
}

// Filling reports whether the store is empty, or was and has not caught up since.
func (s *Store) Filling() bool {
	// In this order, since the mark is made before the first image.
	return s.Empty() || unix.Access(s.root+"filling", unix.F_OK) == nil
}

// SetFilling makes or removes the mark that Filling reads.
func (s *Store) SetFilling(filling bool) error {
	if !filling {
		return os.RemoveAll(s.root + "filling")
	}
	if err := writeFile(s.root+"filling", nil, false); err != nil {
		return err
	}
	return syncPath(s.root, unix.Fsync)
}

// List is a set of tenants that the agent keeps from one start to the next.
type List string

// The lists.
const (
	// Strays are the tenants that control does not know.
	Strays List = "strays"
	// StandIns are served from their previous image, since the present one was damaged.
	StandIns List = "stand-ins"
)

// Listed returns the tenants of a list. One that is lost is empty.
func (s *Store) Listed(list List) map[string]bool {
	data, _ := os.ReadFile(s.root + string(list))
	tenants := map[string]bool{}
	for name := range strings.FieldsSeq(string(data)) {
		if ValidName(name) {
			tenants[name] = true
		}
	}
	return tenants
}

// SaveList replaces a list.
func (s *Store) SaveList(list List, tenants []string) error {
	if len(tenants) > 0 {
		return s.save(string(list), []byte(strings.Join(tenants, "\n")+"\n"))
	}
	if err := os.Remove(s.root + string(list)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Store) save(file string, data []byte) error {
	if err := writeFile(s.root+file+".new", data, true); err != nil {
		return err
	}
	return rename(s.root+file+".new", s.root+file)
}
