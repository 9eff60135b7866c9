package store

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// chunkBytes is the most of a file that one transaction writes or reads. It is part of the schema.
	chunkBytes = 1 << 20
	// claimLasts is how long after its last chunk an upload's file is kept with no version.
	claimLasts = 10 * time.Minute
)

// ErrNoFile says that a file of platform data is not in the store, or no longer all of it.
var ErrNoFile = errors.New("the file is no longer kept")

// PutDataFile stores a file under its digest, and lets other writers in after each chunk.
// A version must then name it, in a transaction that calls AdoptDataFile.
func (s *Store) PutDataFile(ctx context.Context, sha256 string, content []byte) (err error) {
	for number := 0; len(content) > 0 && err == nil; number++ {
		chunk := content[:min(len(content), chunkBytes)]
		content = content[len(chunk):]
		err = s.Write(ctx, func(tx *Tx) error {
			err := tx.exec(`INSERT INTO data_files VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET claimed = $2`, sha256, time.Now().Add(claimLasts).UnixMilli())
			if err != nil {
				return err
			}
			return tx.exec(`INSERT INTO data_chunks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, sha256, number, chunk)
		})
	}
	return err
}

// AdoptDataFile ends an upload's claim on a version's file, or returns ErrNoFile.
func (tx *Tx) AdoptDataFile(ref wire.DataRef) error {
	var chunks int64
	if _, err := tx.row(`SELECT COUNT(*) FROM data_chunks WHERE sha256 = $1`, []any{ref.SHA256}, &chunks); err != nil {
		return err
	}
	if chunks*chunkBytes < ref.Size {
		return ErrNoFile
	}
	return tx.exec(`UPDATE data_files SET claimed = 0 WHERE sha256 = $1`, ref.SHA256)
}

// CopyDataFile writes a version's file, or returns ErrNoFile. It holds no transaction while it writes.
func (s *Store) CopyDataFile(ctx context.Context, ref wire.DataRef, to io.Writer) error {
	for number := int64(0); number*chunkBytes < ref.Size; number++ {
		var chunk []byte
		err := s.Read(ctx, func(tx *Tx) error {
			found, err := tx.row(`SELECT content FROM data_chunks WHERE sha256 = $1 AND number = $2`, []any{ref.SHA256, number}, &chunk)
			if !found && err == nil {
				return ErrNoFile
			}
			return err
		})
		if err != nil {
			return err
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// KeptData lists the versions whose files are kept: those that tracks or standby nodes need, and the newest of each kind.
func (tx *Tx) KeptData() (kept []wire.DataRef, err error) {
	if kept, err = tx.standbyData(); err != nil {
		return nil, err
	}
	tracks, err := tx.Tracks()
	for i := 0; i < len(tracks) && err == nil; i++ {
		var newest []wire.DataVersion
		newest, err = tx.DataVersions(tracks[i].Kind, wire.DataFilesKept)
		kept = append(kept, tracks[i].Needs()...)
		for n := range newest {
			kept = append(kept, newest[n].DataRef)
		}
	}
	return kept, err
}

// PruneDataFiles removes the files that are not kept, a few chunks to a transaction.
func (s *Store) PruneDataFiles(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = s.Write(ctx, func(tx *Tx) error {
			surplus, err := tx.surplusDataFile()
			if more = surplus != ""; !more || err != nil {
				return err
			}
			removed, err := tx.count(`DELETE FROM data_chunks WHERE sha256 = $1 AND number IN
				(SELECT number FROM data_chunks WHERE sha256 = $1 ORDER BY number LIMIT 4)`, surplus)
			if removed > 0 || err != nil {
				return err
			}
			return tx.exec(`DELETE FROM data_files WHERE sha256 = $1`, surplus)
		})
	}
	return err
}

func (tx *Tx) surplusDataFile() (surplus string, err error) {
	kept, err := tx.KeptData()
	if err != nil {
		return "", err
	}
	var sha256 string
	err = tx.rows(`SELECT sha256 FROM data_files WHERE claimed < $1`, []any{time.Now().UnixMilli()}, []any{&sha256}, func() error {
		if !slices.ContainsFunc(kept, func(ref wire.DataRef) bool { return ref.SHA256 == sha256 }) {
			surplus = sha256
		}
		return nil
	})
	return surplus, err
}
