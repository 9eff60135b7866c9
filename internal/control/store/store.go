// Package store is control's database: documents and their versions, host
// claims, the change log, rollouts, managed certificates, nodes and tokens.
//
// A Write that returned nil is on disk, whole. A Read sees one moment of the
// store and never waits for a writer. Documents and private keys are encrypted
// under the key file before they reach the database. Opening reads a fixed
// number of rows, whatever the store holds.
//
// The store decides nothing: package control says which changes are allowed.
// Its SQL is the subset that SQLite and PostgreSQL share; what is particular to
// SQLite is in this file.
package store

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrFull is wrapped by the error of a write that found no room.
var ErrFull = errors.New("the disk is full")

const (
	maxReaders = 8

	writerOptions = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(FULL)&_pragma=cache_size(-8192)&_pragma=temp_store(MEMORY)" +
		"&_pragma=journal_size_limit(16777216)"
	readerOptions = "_pragma=busy_timeout(10000)&_pragma=query_only(1)&_pragma=cache_size(-1024)"
)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path    string
	writer  *sql.DB
	readers *sql.DB
	// turn is held by the one writer. A channel serves those who wait in order of
	// arrival, so a single change gets in between two transactions of an import.
	turn chan struct{}
	aead cipher.AEAD
	log  string
	// epoch is the ID under which this opening takes sequence numbers.
	epoch string
	moved signal
}

// Open opens the database at path, creating or migrating it as needed. The key
// file is created only together with a new database.
func Open(ctx context.Context, path, keyFile string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, turn: make(chan struct{}, 1), epoch: strings.ToLower(rand.Text())}
	if err := s.connect(); err != nil {
		return nil, s.explain(err)
	}
	err = s.migrate(ctx)
	if err == nil {
		err = s.unlock(ctx, keyFile)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) connect() error {
	// SQLite gives its side files the mode of the database, so that comes first.
	// An existing file is left unopened: closing it would drop this process's locks.
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")}
	if s.writer, err = sql.Open("sqlite", location.String()+"?"+writerOptions); err != nil {
		return err
	}
	if s.readers, err = sql.Open("sqlite", location.String()+"?"+readerOptions); err != nil {
		return errors.Join(err, s.writer.Close())
	}
	s.writer.SetMaxOpenConns(1)
	s.readers.SetMaxOpenConns(maxReaders)
	s.readers.SetMaxIdleConns(maxReaders)
	return nil
}

// Close closes the database.
func (s *Store) Close() error {
	return errors.Join(s.readers.Close(), s.writer.Close())
}

// Log is drawn when the store is created. It is the epoch of the empty change log.
func (s *Store) Log() string { return s.log }

// Read calls read with a snapshot of the store.
func (s *Store) Read(ctx context.Context, read func(*Tx) error) error {
	return s.transact(ctx, s.readers, func(tx *Tx) error {
		if err := tx.loadCounters(); err != nil {
			return err
		}
		return read(tx)
	})
}

// Write calls write as the only writer, and commits if it returns nil.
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
	return s.transact(ctx, s.writer, func(tx *Tx) error {
		if err := tx.loadCounters(); err != nil {
			return err
		}
		before := tx.counters
		if err := write(tx); err != nil || tx.counters == before {
			return err
		}
		if moved = tx.counters.LastSeq != before.LastSeq; moved {
			if err := tx.recordEpoch(s.epoch, before.LastSeq+1); err != nil {
				return err
			}
		}
		return tx.saveCounters()
	})
}

// transact runs work to its end even if ctx ends meanwhile: interrupting SQLite
// costs a goroutine for each statement, and long readers check ctx themselves.
func (s *Store) transact(ctx context.Context, db *sql.DB, work func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	inner, err := db.BeginTx(ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	defer func() { _ = inner.Rollback() }()
	if err := work(&Tx{ctx: ctx, inner: inner, store: s, prepared: map[string]*sql.Stmt{}}); err != nil {
		return s.explain(err)
	}
	return s.explain(inner.Commit())
}

// explain says what a failure of the database or its disk means to the operator.
// Other errors pass as they are.
func (s *Store) explain(err error) error {
	var code int
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code = failure.Code()
	}
	switch primary := code & 0xff; {
	case primary == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE, errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("cannot write %s: %w; free some space and try again", s.path, ErrFull)
	case primary == sqlite3.SQLITE_CORRUPT, primary == sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%s is damaged: %w; restore it from a copy", s.path, err)
	case code != 0:
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return err
}
