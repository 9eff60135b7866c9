package control

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/certs"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// RestoreRequest is a backup to bring back.
type RestoreRequest struct {
	Backup io.Reader
	// Key is the backup's. Where it is nil, it is the store's own.
	Key *store.Key
	// Confirm is wire.ConfirmAny, or the Confirm of a wire.Surplus, or empty.
	Confirm string
	// Report is told of documents as they are dealt with.
	Report func(wire.RestoreEvent)
}

// Restore brings back a backup, through the stages. A store that has never had a document
// takes all of it, in one transaction. Any other takes its documents as changes, and loses
// those that it lacks once that is confirmed: until then the error is a *wire.Surplus.
// Nothing changes before the whole backup has been read and found sound.
func (s *Service) Restore(ctx context.Context, request RestoreRequest) (*wire.Restored, error) {
	backup, err := store.Unpack(ctx, request.Backup, cmp.Or(request.Key, s.store.Key()), s.options.Data)
	if err != nil {
		return nil, err
	}
	defer func() { _ = backup.Close() }()
	restored, err := s.restore(ctx, backup, request)
	if err != nil {
		return nil, err
	}
	s.logger.Info("restored a backup", "mode", restored.Mode, "created", restored.Created, "tenants", restored.Tenants)
	if err := s.adoptAuthority(ctx); err != nil {
		return nil, fmt.Errorf("the backup is restored, but its local CA is not in use: %w; restart control", err)
	}
	return restored, nil
}

// RestoreOffline is Restore for a store that no control is running on, which it creates if
// need be. It reads Data, Database, KeyFile and Logger from options. The key file is the
// backup's, and becomes a new store's; one that exists may instead have the key in Data.
func RestoreOffline(ctx context.Context, options Options, request RestoreRequest) (*wire.Restored, error) {
	key, err := store.ReadKey(options.KeyPath())
	if err != nil {
		return nil, err
	}
	scratch := options.Data
	if _, err := os.Stat(scratch); err != nil {
		scratch = os.TempDir()
	}
	backup, err := store.Unpack(ctx, request.Backup, key, scratch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = backup.Close() }()
	db, err := store.Open(ctx, options.StoreLocation(), options.KeyPath())
	if errors.Is(err, store.ErrWrongKey) {
		if db, err = store.Open(ctx, options.StoreLocation(), filepath.Join(options.Data, keyFile)); err != nil {
			return nil, fmt.Errorf("the store has another key than the backup; start its control, and restore with --admin (%w)", err)
		}
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	options.Now = time.Now
	s := &Service{store: db, options: options, logger: options.Logger, bakeEnds: time.NewTimer(time.Hour)}
	err = db.Read(ctx, func(tx *store.Tx) (err error) {
		authority, err := storedAuthority(tx)
		s.authority.Store(authority)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.restore(ctx, backup, request)
}

func (s *Service) restore(ctx context.Context, backup *store.Unpacked, request RestoreRequest) (*wire.Restored, error) {
	restored := &wire.Restored{Mode: wire.Applied, Created: backup.Created}
	var lost store.Token
	err := backup.Read(ctx, func(tx *store.Tx) (err error) {
		restored.Tenants, restored.Templates = tx.Counters().Tenants, tx.Counters().Templates
		lost, err = tx.Token(operatorToken)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		if blank, err := tx.Blank(); !blank || err != nil {
			return err
		}
		restored.Mode = wire.Loaded
		own, err := tx.Token(operatorToken)
		if err != nil {
			return err
		}
		if err := tx.Load(ctx, backup); err != nil {
			return err
		}
		if err := carryStartup(tx, ActorOf(ctx), own, lost); err != nil {
			return err
		}
		if err := tx.RestampAll(); err != nil {
			return err
		}
		failed, err := tx.Failed(s.now().Add(-failuresShown), statusRollouts)
		if err != nil {
			return err
		}
		for _, version := range failed {
			restored.FailedBefore = append(restored.FailedBefore, s.store.RolloutID(version.ID))
		}
		if err := s.adoptSettings(tx); err != nil {
			return err
		}
		// A backup cannot hold the record of itself.
		if err := tx.NoteBackup(backup.Created, time.Now()); err != nil {
			return err
		}
		if err := tx.PostponeAgeing(s.now(), time.Since(backup.Created)); err != nil {
			return err
		}
		if err := s.relaunch(tx); err != nil {
			return err
		}
		return auditRestore(ctx, tx, restored)
	})
	if err != nil || restored.Mode == wire.Loaded {
		return restored, err
	}
	m := &merger{service: s, backup: backup, restored: restored, report: request.Report}
	return restored, m.run(ctx, request.Confirm)
}

func auditRestore(ctx context.Context, tx *store.Tx, restored *wire.Restored) error {
	return audit(tx, ActorOf(ctx), "restore", storeTarget,
		fmt.Sprintf("%s the backup of %s; tenants: %d", restored.Mode, restored.Created.Format(time.RFC3339), restored.Tenants))
}

func (s *Service) blank(ctx context.Context) (blank bool, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		blank, err = tx.Blank()
		return err
	})
	return blank, err
}

// storedAuthority returns the store's local CA, or nil if no control has yet made one.
func storedAuthority(tx *store.Tx) (*certs.Authority, error) {
	text, err := tx.Secret(authoritySecret)
	if text == nil || err != nil {
		return nil, err
	}
	return certs.Load(text)
}

// adoptAuthority takes up the store's local CA, if a restore has replaced it. Being a
// write keeps two calls apart.
func (s *Service) adoptAuthority(ctx context.Context) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := storedAuthority(tx)
		if stored == nil || bytes.Equal(stored.Root(), s.authority.Load().Root()) {
			return err
		}
		s.authority.Store(stored)
		return store.WriteFile(filepath.Join(s.options.Data, rootFile), stored.Root(), 0o644)
	})
}

// followAuthority adopts the CA of a backup that another process loads. That can
// happen only while the store is blank, so it ends with the first document.
func (s *Service) followAuthority(ctx context.Context) {
	for {
		moved := s.store.Moved()
		blank, err := s.blank(ctx)
		if err == nil {
			err = s.adoptAuthority(ctx)
		}
		if err == nil && !blank {
			return
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return
		}
	}
}
