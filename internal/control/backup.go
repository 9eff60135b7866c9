package control

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// storeTarget is the audit log's name for the whole store.
const storeTarget = "store"

// Backup writes all of the store as it is at one moment, encrypted under the key file.
func (s *Service) Backup(ctx context.Context, to io.Writer) error {
	return s.backUpOnRecord(ctx, to, "through the API")
}

// backUpOnRecord is backUp for one that is whole once it is written.
func (s *Service) backUpOnRecord(ctx context.Context, to io.Writer, how string) error {
	began := time.Now()
	err := s.backUp(ctx, to, how)
	if err == nil {
		s.noteBackup(ctx, began)
	}
	return err
}

func (s *Service) backUp(ctx context.Context, to io.Writer, how string) error {
	// A store that takes no more writes is the one that most needs a backup.
	err := s.store.Write(ctx, func(tx *store.Tx) error { return audit(tx, ActorOf(ctx), "backup", storeTarget, how) })
	if err != nil && ctx.Err() == nil {
		s.logger.Warn("a backup is not in the audit log", "error", err)
	}
	return s.store.Backup(ctx, to)
}

// BackupOffline is Backup for a store that no control need be running on. It reads
// Data, Database, KeyFile and Logger from options, and does not migrate the store.
func BackupOffline(ctx context.Context, options Options, to io.Writer) error {
	db, err := store.OpenAsIs(ctx, options.StoreLocation(), options.KeyPath())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	s := &Service{store: db, options: options, logger: options.Logger}
	return s.backUpOnRecord(ctx, to, "offline")
}

// noteBackup records a backup that is whole, even if its caller has left with it.
func (s *Service) noteBackup(ctx context.Context, began time.Time) {
	err := s.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tx.NoteBackup(began, time.Now()) })
	if err != nil {
		s.logger.Warn("a backup is not on record, so posture will not count it", "error", err)
	}
}

// StoreLocation is the database's URL or path.
func (o *Options) StoreLocation() string {
	return cmp.Or(o.Database, filepath.Join(o.Data, databaseFile))
}

// KeyPath is the key file's path.
func (o *Options) KeyPath() string { return cmp.Or(o.KeyFile, filepath.Join(o.Data, keyFile)) }

// CheckStore returns why the database cannot be read, or nil.
func (s *Service) CheckStore(ctx context.Context) error {
	return s.store.Read(ctx, func(*store.Tx) error { return nil })
}
