package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"time"
)

// Unpacked is a backup that has been found whole and brought up to this release's
// schema. It is a store of its own, for reading, which Close removes.
type Unpacked struct {
	*Store
	Created time.Time
}

// Unpack reads a backup that is encrypted under key into a scratch database in folder.
func Unpack(ctx context.Context, from io.Reader, key *Key, folder string) (*Unpacked, error) {
	r, err := newArchiveReader(from, key.aead())
	if err != nil {
		return nil, err
	}
	text, err := r.frame()
	if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil || m.Schema < 1 {
		return nil, damagedBackup("its list of tables cannot be read")
	}
	if m.Schema > len(migrationFiles) {
		return nil, badBackup("it has schema %d, and this release knows only up to %d; restore it with the newer release that wrote it",
			m.Schema, len(migrationFiles))
	}
	scratch, err := openScratch(folder)
	if err != nil {
		return nil, err
	}
	scratch.key, scratch.aead = key, key.aead()
	err = scratch.transact(ctx, true, func(tx *Tx) error {
		if err := tx.migrate(m.Schema); err != nil {
			return err
		}
		if err := tx.fill(ctx, r, m); err != nil {
			return err
		}
		if err := tx.migrate(len(migrationFiles)); err != nil {
			return err
		}
		log, err := tx.Secret(logSecret)
		scratch.log = string(log)
		return err
	})
	if err != nil {
		_ = scratch.Close()
		return nil, err
	}
	return &Unpacked{Store: scratch, Created: m.Created}, nil
}

// fill replaces what the tables hold with the rest of a backup.
func (tx *Tx) fill(ctx context.Context, r *archiveReader, m manifest) error {
	tables, err := tx.tables()
	if err != nil {
		return err
	}
	var inserters []*inserter
	for _, listed := range m.Tables {
		i := slices.IndexFunc(tables, func(t table) bool { return t.Name == listed.Name && slices.Equal(t.Columns, listed.Columns) })
		if i < 0 {
			return badBackup("its table %q is not one of schema %d; restore it with the release that wrote it", listed.Name, m.Schema)
		}
		if err := tx.exec(`DELETE FROM "` + tables[i].Name + `"`); err != nil {
			return err
		}
		inserters = append(inserters, tx.inserter(tables[i], ""))
	}
	for ctx.Err() == nil {
		frame, err := r.frame()
		if err != nil {
			return err
		}
		if len(frame) == 0 {
			return r.finish()
		}
		index, size := binary.Varint(frame)
		if size <= 0 || index < 0 || index >= int64(len(inserters)) {
			return damagedBackup("a part belongs to no table")
		}
		if err := insertFrame(inserters[index], frame[size:]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func insertFrame(in *inserter, frame []byte) error {
	row := make([]any, len(in.table.Columns))
	for len(frame) > 0 {
		for i := range row {
			ok := len(frame) > 0
			if ok {
				row[i], frame, ok = cutValue(frame)
			}
			if !ok {
				return damagedBackup("a row cannot be read")
			}
		}
		if err := in.add(row); err != nil {
			return err
		}
	}
	return in.flush()
}
