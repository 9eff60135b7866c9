package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// The server ends a transaction whose control has been silent for this long, so
	// that one which is frozen or cut off holds up no other.
	writerPatience = 5 * time.Second
	readerPatience = time.Minute
	// lockPatience is how long a write waits for those of other controls.
	lockPatience   = 20 * time.Second
	connectTimeout = 5 * time.Second
	// Any plan is fast enough for fewer than fewTenants.
	fewTenants = 128

	// The write lock is an advisory one, for the schema. Unlike a row's lock, it can be
	// had before there are tables, and a write that changes nothing then syncs nothing.
	lockWriter = `SELECT pg_advisory_xact_lock(1651862635, hashtext(COALESCE(current_schema(), '')))`

	// Every query has an index. Plans are kept, and one that was made while a table
	// was small must not scan or sort it once an import has filled it.
	sessionSettings = `SET enable_seqscan = off; SET enable_sort = off; SET enable_material = off; SET jit = off;
		SET lock_timeout = %[1]d; SET idle_in_transaction_session_timeout = %[2]d; SET tcp_user_timeout = %[2]d;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`
)

var errBusy = errors.New("another control has been writing to it for " + lockPatience.String())

// postgresEngine is a database on a server, which any number of controls share.
type postgresEngine struct {
	name            string
	writer, readers *sql.DB
	watcher         *watcher
	// lock is the statement that waits for every other writer.
	lock string
	// surveyed is how many tenants there were at the last survey. It is the writer's.
	surveyed int
}

func openPostgres(location string, moved func()) (engine, string, error) {
	// The parser's errors quote the URL. A stray @ means that a password was cut in two.
	config, err := pgx.ParseConfig(location)
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, "", errors.New("the database's URL is not valid, or names a file that cannot be read; " +
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ / ? # % in the password percent-encoded")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "bulkhead")
	e := &postgresEngine{
		name:    "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User),
		writer:  openPool(config, 1, writerPatience),
		readers: openPool(config, maxReaders, readerPatience),
		watcher: startWatcher(config, moved),
		lock:    lockWriter,
	}
	return e, e.name, nil
}

func openPool(config *pgx.ConnConfig, size int, patience time.Duration) *sql.DB {
	db := stdlib.OpenDB(*config,
		// begin finds a dead connection by itself.
		stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false }),
		stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, fmt.Sprintf(sessionSettings, lockPatience.Milliseconds(), patience.Milliseconds()))
			if err != nil {
				_ = conn.Close(ctx)
			}
			return err
		}))
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

func (e *postgresEngine) begin(tx *Tx, write bool) (err error) {
	db, options := e.readers, sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	if write {
		// Each statement after the lock must see what the last writer left.
		db, options = e.writer, sql.TxOptions{Isolation: sql.LevelReadCommitted}
	}
	tx.ctx = e.watcher.answering()
	// After a restart of the server every pooled connection is dead, and fails once.
	for range maxReaders + 2 {
		tx.inner, err = db.BeginTx(tx.ctx, &options)
		if _, refused := errors.AsType[*pgconn.ConnectError](err); err == nil || refused {
			break
		}
	}
	if err != nil || !write {
		return tx.explain(err)
	}
	return tx.exec(e.lock)
}

func (e *postgresEngine) announce(tx *Tx) error {
	return tx.exec(`NOTIFY ` + movedChannel + `, '` + e.watcher.id + `'`)
}

// survey gathers statistics whenever the tenants have doubled. With none, the planner
// takes kind = 'tenant' for rare, and reads every tenant in each join. The server would
// gather them only a minute into an import.
func (e *postgresEngine) survey(tx *Tx) error {
	if e.surveyed == 0 {
		const estimate = `SELECT CAST(reltuples AS BIGINT) FROM pg_class WHERE oid = CAST('documents' AS regclass)`
		if _, err := tx.row(estimate, nil, &e.surveyed); err != nil {
			return err
		}
	}
	if tx.counters.Tenants < max(2*e.surveyed, fewTenants) {
		return nil
	}
	e.surveyed = tx.counters.Tenants
	return tx.exec(`ANALYZE (SKIP_LOCKED) documents`)
}

var textColumn = regexp.MustCompile(`\w+\s+TEXT\b`)

// adapt makes text sort by its bytes, as in SQLite, whatever the database's collation.
func (*postgresEngine) adapt(script string) string {
	return textColumn.ReplaceAllStringFunc(script, func(column string) string {
		if strings.Fields(column)[0] == "AS" {
			return column
		}
		return column + ` COLLATE "C"`
	})
}

func (*postgresEngine) shared() bool { return true }

func (e *postgresEngine) close() error {
	e.watcher.close()
	return errors.Join(e.readers.Close(), e.writer.Close())
}

func (e *postgresEngine) explain(err error) error {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		if cause := connectionFault(err); cause != "" {
			return e.unavailable(cause, "check that PostgreSQL is running and can be reached, and try again")
		}
		return fmt.Errorf("%s: %w", e.name, err)
	}
	switch code, class := failure.Code, failure.Code[:min(2, len(failure.Code))]; {
	case code == "53100": // disk_full
		return fmt.Errorf("cannot write %s: %w; free some space and try again", e.name, ErrFull)
	case code == "55P03": // lock_not_available
		return fmt.Errorf("%w: %s: %w; try again", ErrUnavailable, e.name, errBusy)
	case code == "42P01": // undefined_table
		return lost(e.name, "has lost its tables")
	case code == "3D000": // invalid_catalog_name
		return e.unavailable(failure.Message, "create it, and if it was lost, restart control and run `bulkhead restore FILE`")
	case code == "25006": // read_only_sql_transaction
		return e.unavailable(failure.Message, "name the primary server, or add target_session_attrs=read-write to a URL with several")
	case class == "28", class == "3F", code == "42501": // authorization, schema, privilege
		return e.unavailable(failure.Message, "check the URL's user and password, and that the user may create tables")
	case failure.SeverityUnlocalized != "ERROR", class == "08", class == "40", class == "53", class == "57":
		// connection, rollback, resources, operator
		return e.unavailable(failure.Message, "try again")
	}
	return fmt.Errorf("%s: %w", e.name, err)
}

func (e *postgresEngine) unavailable(cause, fix string) error {
	return fmt.Errorf("%w: %s: %s; %s", ErrUnavailable, e.name, cause, fix)
}

// connectionFault says in one line how the connection failed, or "" if it did not.
func connectionFault(err error) string {
	if errors.Is(err, context.Canceled) || errors.Is(err, sql.ErrTxDone) || timedOut(err) {
		return "the server does not answer"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err.Error()
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return strings.Join(strings.Fields(failure.Unwrap().Error()), " ")
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, pgconn.ErrConnClosed} {
		if errors.Is(err, closed) {
			return "the connection was lost"
		}
	}
	return ""
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || pgconn.Timeout(err)
}
