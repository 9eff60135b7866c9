package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	annexFile = "traffic.db"
	// The annex is synced only at checkpoints.
	annexOptions = "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(NORMAL)&_pragma=cache_size(-8192)&_pragma=journal_size_limit(16777216)"
	// Its file grows to 4 GiB, or on a disk that is nearly full to 1 MiB. It never shrinks.
	annexRoom    = `PRAGMA max_page_count = 1048576`
	annexNoRoom  = `PRAGMA max_page_count = 256`
	annexReaders = 2
	lockAnnex    = `SELECT pg_advisory_xact_lock(1651862636, hashtext(COALESCE(current_schema(), '')))`

	annexTable = `TABLE IF NOT EXISTS traffic (name TEXT PRIMARY KEY, expires BIGINT NOT NULL, sealed BYTEA NOT NULL);
		CREATE INDEX IF NOT EXISTS traffic_by_expiry ON traffic (expires)`
)

// Annex holds notes that are written often and may be lost: the history of traffic. It has its
// own connections and its own writer, so no change waits for it. With SQLite it is a file of its
// own, and on PostgreSQL an unlogged table. It is no part of the schema, and so of no backup.
// It is made on first use, and again if it has gone or is damaged.
type Annex struct {
	// Cramped reports whether the disk of a file is nearly full. It may be replaced before the first use.
	Cramped func(path string) bool

	of *Store

	mu sync.Mutex
	// opened is nil before the first use, and after a failure.
	opened *Store
	closed bool
}

// Annex returns a new handle on the store's annex. Close it before the store.
func (s *Store) Annex() *Annex { return &Annex{Cramped: cramped, of: s} }

// Shared reports whether other controls may use the annex too.
func (a *Annex) Shared() bool { return a.of.engine.shared() }

// annexEngine is PostgreSQL under another lock. The watcher stays the store's.
type annexEngine struct{ *postgresEngine }

func (e annexEngine) close() error { return errors.Join(e.readers.Close(), e.writer.Close()) }

func (e annexEngine) explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == "42P01" { // undefined_table
		return e.unavailable("the table traffic has been dropped", "its history starts again")
	}
	return e.postgresEngine.explain(err)
}

func (a *Annex) open(ctx context.Context) (*Store, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, context.Canceled
	}
	if a.opened != nil {
		if e, isFile := a.opened.engine.(*sqliteEngine); !isFile || e.checkFile() == nil {
			return a.opened, nil
		}
		_, a.opened = a.opened.Close(), nil
	}
	s, create := &Store{name: a.of.name, turn: make(chan struct{}, 1), aead: a.of.aead, log: a.of.log}, "CREATE "
	switch main := a.of.engine.(type) {
	case *postgresEngine:
		config := main.watcher.config
		s.engine, create = annexEngine{&postgresEngine{
			name: main.name, watcher: main.watcher, lock: lockAnnex,
			writer: openPool(config, 1, writerPatience), readers: openPool(config, annexReaders, readerPatience),
		}}, "CREATE UNLOGGED "
	case *sqliteEngine:
		e := &sqliteEngine{path: filepath.Join(filepath.Dir(main.path), annexFile)}
		if err := e.connect(annexOptions); err != nil {
			return nil, e.explain(err)
		}
		s.engine, s.name = e, e.path
	}
	if err := s.transact(ctx, true, func(tx *Tx) error { return tx.exec(s.engine.adapt(create + annexTable)) }); err != nil {
		return nil, discard(s, err)
	}
	a.opened = s
	return s, nil
}

// discard closes an annex that has met err, and removes a file that is damaged.
func discard(s *Store, err error) error {
	_ = s.Close()
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && (failure.Code()&0xff == sqlite3.SQLITE_CORRUPT || failure.Code() == sqlite3.SQLITE_NOTADB) {
		for _, suffix := range []string{"-wal", "-shm", ""} {
			_ = os.Remove(s.name + suffix)
		}
		return errors.New(s.name + " was damaged, and has been removed; the history of traffic starts again")
	}
	return err
}

// Read calls read with a snapshot of the notes.
func (a *Annex) Read(ctx context.Context, read func(Notes) error) error {
	return a.transact(ctx, false, read)
}

// Write calls write as the annex's only writer, and commits if it returns nil. A file fails
// with ErrFull sooner than take the room that the store's changes need.
func (a *Annex) Write(ctx context.Context, write func(Notes) error) error {
	if a.Shared() {
		return a.transact(ctx, true, write)
	}
	return a.transact(ctx, true, func(n Notes) error {
		room := annexRoom
		if a.Cramped(n.tx.store.name) {
			room = annexNoRoom
		}
		if err := n.tx.exec(room); err != nil {
			return err
		}
		return write(n)
	})
}

func (a *Annex) transact(ctx context.Context, write bool, work func(Notes) error) error {
	s, err := a.open(ctx)
	if err != nil {
		return err
	}
	if write {
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err = s.transact(ctx, write, func(tx *Tx) error { return work(Notes{tx}) })
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrFull) {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.opened != s {
		return err
	}
	a.opened = nil
	return discard(s, err)
}

// Close releases the annex's connections.
func (a *Annex) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed = true; a.opened == nil {
		return nil
	}
	return a.opened.Close()
}
