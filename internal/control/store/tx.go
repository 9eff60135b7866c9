package store

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is a transaction. It belongs to one goroutine, and ends when the function
// that was given it returns. Only a Tx from Write may change anything. After a
// statement has failed, the function must return.
type Tx struct {
	ctx      context.Context
	inner    *sql.Tx
	store    *Store
	prepared map[string]*sql.Stmt
	// open is the result that PostgreSQL is still sending, if there is one.
	open     *cursor
	counters Counters
	// stamped is what ReleaseName last looked up.
	stamped stamp
	// anyAged is what holderChanged has looked up.
	anyAged *bool
	// anyLineage says whether lineages has a row, once that is known.
	anyLineage *bool
}

func (tx *Tx) explain(err error) error {
	if err == nil {
		return nil
	}
	return tx.store.engine.explain(err)
}

// statement readies the connection for query. For SQLite it prepares it once for the
// transaction. For PostgreSQL it returns nil: pgx does so once for the connection.
func (tx *Tx) statement(query string) (*sql.Stmt, error) {
	if tx.store.engine.shared() {
		return nil, tx.open.readAhead()
	}
	if stmt := tx.prepared[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := tx.inner.PrepareContext(tx.ctx, query)
	tx.prepared[query] = stmt
	return stmt, err
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.count(query, args...)
	return err
}

// count runs query and returns how many rows it changed.
func (tx *Tx) count(query string, args ...any) (int64, error) {
	var result sql.Result
	stmt, err := tx.statement(query)
	if stmt != nil {
		result, err = stmt.ExecContext(tx.ctx, portable(args)...)
	} else if err == nil {
		result, err = tx.inner.ExecContext(tx.ctx, query, portable(args)...)
	}
	if err != nil {
		return 0, tx.explain(err)
	}
	return result.RowsAffected()
}

// row scans the first row of query, and reports whether there was one.
func (tx *Tx) row(query string, args []any, into ...any) (found bool, err error) {
	err = tx.rows(query, args, into, func() error {
		found = true
		return errEnough
	})
	return found && err == nil, err
}

// errEnough ends a call of rows early, with no error.
var errEnough = errors.New("enough rows")

// rows scans each row of query into the same variables and then calls visit. If visit
// runs a statement, the other rows may be held in memory: give such a query a limit.
func (tx *Tx) rows(query string, args, into []any, visit func() error) error {
	var rows *sql.Rows
	stmt, err := tx.statement(query)
	if stmt != nil {
		rows, err = stmt.QueryContext(tx.ctx, portable(args)...) //nolint:rowserrcheck // The cursor does.
	} else if err == nil {
		rows, err = tx.inner.QueryContext(tx.ctx, query, portable(args)...) //nolint:rowserrcheck // The cursor does.
	}
	if err != nil {
		return tx.explain(err)
	}
	defer func() { tx.open, _ = nil, rows.Close() }()
	c := &cursor{rows: rows, width: len(into)}
	tx.open = c
	for {
		if more, err := c.next(into); !more {
			return tx.explain(err)
		}
		if err := visit(); errors.Is(err, errEnough) {
			return tx.explain(rows.Close())
		} else if err != nil {
			return err
		}
	}
}
