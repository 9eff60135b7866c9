package store

import (
	"context"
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

const (
	writerOptions = "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(FULL)&_pragma=cache_size(-8192)&_pragma=temp_store(MEMORY)" +
		"&_pragma=journal_size_limit(16777216)"
	readerOptions = "mode=rw&_pragma=busy_timeout(10000)&_pragma=query_only(1)&_pragma=cache_size(-1024)"
	// Nothing in a scratch database has to outlast a crash.
	scratchOptions = "mode=rw&_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)&_pragma=cache_size(-32768)"
)

// sqliteEngine is a database in a file, which one control writes.
type sqliteEngine struct {
	path            string
	file            os.FileInfo
	scratch         bool
	writer, readers *sql.DB
}

func openSQLite(path string) (engine, string, error) {
	if strings.Contains(path, "://") || strings.Contains(path, "password=") {
		return nil, "", errors.New("the database is not given as a PostgreSQL URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, "", err
	}
	e := &sqliteEngine{path: path}
	if err := e.connect(writerOptions); err != nil {
		return nil, "", e.explain(err)
	}
	return e, path, nil
}

func (e *sqliteEngine) connect(options string) error {
	// SQLite gives its side files the mode of the database, so that comes first.
	// An existing file is left unopened: closing it would drop this process's locks.
	file, err := os.OpenFile(e.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if e.file, err = os.Stat(e.path); err != nil {
		return err
	}
	if e.writer, err = sql.Open("sqlite", fileURL(e.path, options)); err != nil {
		return err
	}
	if e.readers, err = sql.Open("sqlite", fileURL(e.path, readerOptions)); err != nil {
		return errors.Join(err, e.writer.Close())
	}
	e.writer.SetMaxOpenConns(1)
	e.readers.SetMaxOpenConns(maxReaders)
	e.readers.SetMaxIdleConns(maxReaders)
	return nil
}

func fileURL(path, options string) string {
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return location.String()
}

// openScratch returns a store with no tables, which takes one transaction at a time.
// It is in a file in folder, or with no folder in memory.
func openScratch(folder string) (*Store, error) {
	e, location := new(sqliteEngine), ":memory:"
	if folder != "" {
		file, err := os.CreateTemp(folder, ".restore-*")
		if err == nil {
			e.path, err = filepath.Abs(file.Name())
			_ = file.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("cannot unpack the backup: %w", err)
		}
		location, e.scratch = fileURL(e.path, scratchOptions), true
		// Where an open file can be removed, not even a crash leaves it behind.
		defer func() { _ = os.Remove(e.path) }()
	}
	db, err := sql.Open("sqlite", location)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	e.writer, e.readers = db, db
	s := &Store{name: "the backup", engine: e}
	return s.unless(e.explain(db.PingContext(context.Background())))
}

func (e *sqliteEngine) begin(tx *Tx, write bool) (err error) {
	db := e.readers
	if write {
		// SQLite would go on writing to a file that has no name any more.
		if err := e.checkFile(); err != nil {
			return err
		}
		db = e.writer
	}
	tx.ctx = context.Background()
	tx.inner, err = db.BeginTx(tx.ctx, nil)
	return tx.explain(err)
}

func (e *sqliteEngine) checkFile() error {
	if e.file == nil {
		return nil
	}
	now, err := os.Stat(e.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(now, e.file) {
		return lost(e.path, "has been removed or replaced")
	}
	return nil
}

func (*sqliteEngine) announce(*Tx) error         { return nil }
func (*sqliteEngine) survey(*Tx) error           { return nil }
func (*sqliteEngine) adapt(script string) string { return script }
func (*sqliteEngine) shared() bool               { return false }

func (e *sqliteEngine) close() error {
	err := errors.Join(e.readers.Close(), e.writer.Close())
	if e.scratch {
		_ = os.Remove(e.path)
	}
	return err
}

func (e *sqliteEngine) explain(err error) error {
	var code int
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code = failure.Code()
	}
	switch primary := code & 0xff; {
	case primary == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE, errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("cannot write %s: %w; free some space and try again", e.path, ErrFull)
	case primary == sqlite3.SQLITE_CORRUPT, primary == sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%s is damaged: %w; move it away and run `bulkhead restore FILE`", e.path, err)
	case code == 0:
		return err
	}
	if gone := e.checkFile(); gone != nil {
		return gone
	}
	return fmt.Errorf("%s: %w", e.path, err)
}
