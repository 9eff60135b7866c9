package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// frameBytes is the size past which a frame takes no further row.
const frameBytes = 256 << 10

// manifest is a backup's first frame, as JSON. Each later one holds the index of a
// table, as a varint, and then the values of some of its rows.
type manifest struct {
	Schema  int       `json:"schema"`
	Created time.Time `json:"created"`
	Tables  []table   `json:"tables"`
}

// A value is a tag and then: nothing, a varint, 8 bytes, or a varint and that many bytes.
// A truth value is an integer.
const (
	tagNull byte = iota
	tagInteger
	tagFloat
	tagText
	tagBytes
)

// Backup writes every table but actions' logs, as at one moment, while the store stays in use.
// What it writes is encrypted under the store's key, and names no kind of database.
func (s *Store) Backup(ctx context.Context, to io.Writer) error {
	return s.transact(ctx, false, func(tx *Tx) (err error) {
		m := manifest{Created: time.Now().UTC()}
		if m.Schema, err = tx.recognise(); err != nil {
			return err
		}
		if m.Schema > len(migrationFiles) {
			return fmt.Errorf("%w: %s has schema %d, and this release knows only up to %d; back it up with the newer release",
				ErrUnavailable, s.name, m.Schema, len(migrationFiles))
		}
		if m.Tables, err = tablesOf(ctx, m.Schema); err != nil {
			return err
		}
		m.Tables = slices.DeleteFunc(m.Tables, table.transient)
		text, err := json.Marshal(m)
		if err != nil {
			return err
		}
		w := newArchiveWriter(to, s.aead)
		if err := w.frame(text); err != nil {
			return err
		}
		for i, t := range m.Tables {
			if err := tx.dump(ctx, w, i, t); err != nil {
				return err
			}
		}
		return w.finish()
	})
}

func (tx *Tx) dump(ctx context.Context, w *archiveWriter, index int, t table) error {
	frame := binary.AppendVarint(nil, int64(index))
	start := len(frame)
	err := tx.eachRow(ctx, t, func(row []any) (err error) {
		for _, value := range row {
			if frame, err = appendValue(frame, value); err != nil {
				return fmt.Errorf("table %s: %w", t.Name, err)
			}
		}
		if len(frame) >= frameBytes {
			err, frame = w.frame(frame), frame[:start]
		}
		return err
	})
	if err != nil || len(frame) == start {
		return err
	}
	return w.frame(frame)
}

// eachRow visits every row of a table. The next visit overwrites the slice, but not its values.
func (tx *Tx) eachRow(ctx context.Context, t table, visit func([]any) error) error {
	row := make([]any, len(t.Columns))
	return tx.rows(`SELECT `+strings.Join(t.quotedColumns(), ", ")+` FROM "`+t.Name+`"`, nil, pointersTo(row), func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, value := range row {
			switch value := value.(type) {
			case string:
				row[i] = unescape(value)
			case bool:
				if row[i] = int64(0); value {
					row[i] = int64(1)
				}
			}
		}
		return visit(row)
	})
}

func appendValue(frame []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return append(frame, tagNull), nil
	case int64:
		return binary.AppendVarint(append(frame, tagInteger), value), nil
	case float64:
		return binary.BigEndian.AppendUint64(append(frame, tagFloat), math.Float64bits(value)), nil
	case string:
		return append(binary.AppendVarint(append(frame, tagText), int64(len(value))), value...), nil
	case []byte:
		return append(binary.AppendVarint(append(frame, tagBytes), int64(len(value))), value...), nil
	}
	return nil, fmt.Errorf("a backup cannot hold a value of type %T", value)
}

// cutValue returns the first value of a frame, which is not empty, and the rest.
func cutValue(frame []byte) (value any, rest []byte, ok bool) {
	tag, rest := frame[0], frame[1:]
	switch number, size := binary.Varint(rest); {
	case tag == tagNull:
		return nil, rest, true
	case tag == tagFloat && len(rest) >= 8:
		return math.Float64frombits(binary.BigEndian.Uint64(rest)), rest[8:], true
	case size <= 0:
	case tag == tagInteger:
		return number, rest[size:], true
	case number < 0 || number > int64(len(rest)-size):
	case tag == tagText:
		return string(rest[size:][:number]), rest[size:][number:], true
	case tag == tagBytes:
		return rest[size:][:number], rest[size:][number:], true
	}
	return nil, nil, false
}
