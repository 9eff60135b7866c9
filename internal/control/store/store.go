// Package store is control's database: documents and their versions, host
// claims, the change log, rollouts, managed certificates, nodes and tokens.
//
// A Write that returned nil is on disk, whole, and no other ran beside it in any
// process. A Read sees one moment of the store and never waits for a writer.
// Documents and private keys are encrypted under the key file before they reach the
// database. Opening reads a fixed number of rows, whatever the store holds.
//
// The store decides nothing: package control says which changes are allowed.
// Its SQL is the subset that SQLite and PostgreSQL share; what is particular to
// either is in sqlite.go and postgres*.go.
package store

import (
	"cmp"
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
)

var (
	// ErrFull is wrapped by the error of a write that found no room.
	ErrFull = errors.New("the disk is full")
	// ErrUnavailable is wrapped by an error that says that this process cannot use
	// the database now. The store works again as soon as the cause has gone.
	ErrUnavailable = errors.New("the database is unavailable")
)

const maxReaders = 8

// engine is what differs between SQLite and PostgreSQL.
type engine interface {
	// begin starts a snapshot or, once every other writer has ended, a write.
	begin(tx *Tx, write bool) error
	// announce tells other processes, when tx commits, that the store has moved.
	announce(tx *Tx) error
	// survey lets the planner learn of tenants that tx has added.
	survey(tx *Tx) error
	// adapt turns a migration into the engine's own SQL.
	adapt(script string) string
	// explain says what a failure of the driver means to the operator.
	explain(err error) error
	// shared reports whether the database is a server, which others use too.
	shared() bool
	close() error
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	// name is how messages name the database. It holds no password.
	name   string
	engine engine
	// turn is held by this process's one writer. A channel serves those who wait in order
	// of arrival, so a single change gets in between two transactions of an import.
	turn chan struct{}
	key  *Key
	aead cipher.AEAD
	log  string
	// sealedLog is log as it is stored, which tells this store from any other.
	sealedLog []byte
	// epoch belongs to whoever holds turn.
	epoch epoch
	moved signal
}

// Open opens the database at location, a file's path or a PostgreSQL URL, creating or
// migrating its tables as needed. The key file is created only together with them.
func Open(ctx context.Context, location, keyFile string) (*Store, error) {
	s, err := connect(location)
	if err != nil {
		return nil, err
	}
	// Another process may be migrating, for any length of time.
	for busy := true; busy; busy = errors.Is(err, errBusy) {
		err = s.transact(ctx, true, func(tx *Tx) error {
			if err := tx.migrate(len(migrationFiles)); err != nil {
				return err
			}
			return s.unlock(tx, keyFile)
		})
	}
	return s.unless(err)
}

// OpenAsIs opens a store that exists, and changes nothing. Its schema may be an
// earlier one, so only Backup is sure to work.
func OpenAsIs(ctx context.Context, location, keyFile string) (*Store, error) {
	if _, err := os.Stat(location); errors.Is(err, os.ErrNotExist) && !strings.Contains(location, "://") {
		return nil, fmt.Errorf("there is no database at %s; name a running control with --admin, or its store with --data or --database", location)
	}
	s, err := connect(location)
	if err != nil {
		return nil, err
	}
	return s.unless(s.transact(ctx, false, func(tx *Tx) error {
		exists, err := tx.row(selectSecret, []any{logSecret}, new([]byte))
		if !exists {
			return cmp.Or(err, lost(s.name, "is empty"))
		}
		return s.unlock(tx, keyFile)
	}))
}

func connect(location string) (s *Store, err error) {
	s = &Store{turn: make(chan struct{}, 1)}
	if strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://") {
		s.engine, s.name, err = openPostgres(location, s.moved.fire)
	} else {
		s.engine, s.name, err = openSQLite(location)
	}
	return s, err
}

// unless returns the store, or closes it if its opening has failed.
func (s *Store) unless(err error) (*Store, error) {
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Name is the database's path, or its URL with no user or password.
func (s *Store) Name() string { return s.name }

// Close closes the database.
func (s *Store) Close() error { return s.engine.close() }

// Log is drawn when the store is created. It is the epoch of the empty change log.
func (s *Store) Log() string { return s.log }

// Read calls read with a snapshot of the store.
func (s *Store) Read(ctx context.Context, read func(*Tx) error) error {
	return s.transact(ctx, false, func(tx *Tx) error {
		if s.engine.shared() {
			if _, err := tx.recognise(); err != nil {
				return err
			}
		}
		if err := tx.loadCounters(); err != nil {
			return err
		}
		return read(tx)
	})
}

// Write calls write as the only writer, and commits if it returns nil. On PostgreSQL,
// write must let no more than writerPatience pass between two statements.
func (s *Store) Write(ctx context.Context, write func(*Tx) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	moved := false
	defer func() {
		if moved {
			s.moved.fire()
		}
	}()
	return s.transact(ctx, true, func(tx *Tx) error {
		if err := tx.mayWrite(); err != nil {
			return err
		}
		if err := tx.loadCounters(); err != nil {
			return err
		}
		before := tx.counters
		if err := write(tx); err != nil || tx.counters == before {
			return err
		}
		if moved = tx.counters.LastSeq != before.LastSeq; moved {
			if err := s.epoch.extend(tx, before.LastSeq); err != nil {
				return err
			}
			if err := s.engine.announce(tx); err != nil {
				return err
			}
		}
		if tx.counters.Tenants > before.Tenants {
			if err := s.engine.survey(tx); err != nil {
				return err
			}
		}
		return tx.saveCounters()
	})
}

// transact runs work to its end even if ctx ends meanwhile: interrupting SQLite
// costs a goroutine for each statement, and long readers check ctx themselves.
func (s *Store) transact(ctx context.Context, write bool, work func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx := &Tx{store: s, prepared: map[string]*sql.Stmt{}}
	defer func() {
		if tx.inner != nil {
			_ = tx.inner.Rollback()
		}
	}()
	if err := s.engine.begin(tx, write); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.explain(tx.inner.Commit())
}

// recognise checks that the database still holds the store that was opened, or an
// earlier state of it, and returns the version of its schema.
func (tx *Tx) recognise() (schema int, err error) {
	same, err := tx.row(`SELECT (SELECT COALESCE(MAX(version), 0) FROM migrations) FROM secrets WHERE name = $1 AND sealed = $2`,
		[]any{logSecret, tx.store.sealedLog}, &schema)
	if err == nil && !same {
		err = lost(tx.store.name, "has been emptied or replaced")
	}
	return schema, err
}

func (tx *Tx) mayWrite() error {
	schema, err := tx.recognise()
	switch known := len(migrationFiles); {
	case err != nil || schema == known:
		return err
	case schema > known:
		return fmt.Errorf("%w: a newer control has migrated %s to schema %d, and this one writes only schema %d; upgrade this control",
			ErrUnavailable, tx.store.name, schema, known)
	}
	return fmt.Errorf("%w: %s has been put back to schema %d; restart control, which migrates it", ErrUnavailable, tx.store.name, schema)
}

// lost is the error for a database that has gone from under a running control.
func lost(name, how string) error {
	return fmt.Errorf("%w: %s %s; put it back, or restart control and run `bulkhead restore FILE`", ErrUnavailable, name, how)
}
