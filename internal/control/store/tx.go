package store

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is a transaction. It belongs to one goroutine, and ends when the function
// that was given it returns. Only a Tx from Write may change anything.
type Tx struct {
	ctx      context.Context
	inner    *sql.Tx
	store    *Store
	prepared map[string]*sql.Stmt
	counters Counters
}

// statement prepares query once for the transaction, whose end closes it.
func (tx *Tx) statement(query string) (*sql.Stmt, error) {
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
	stmt, err := tx.statement(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(tx.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// row scans the first row of query, and reports whether there was one.
func (tx *Tx) row(query string, args []any, into ...any) (bool, error) {
	stmt, err := tx.statement(query)
	if err != nil {
		return false, err
	}
	err = stmt.QueryRowContext(tx.ctx, args...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// errEnough ends a call of rows early, with no error.
var errEnough = errors.New("enough rows")

// rows scans each row of query into the same variables and then calls visit.
func (tx *Tx) rows(query string, args, into []any, visit func() error) error {
	stmt, err := tx.statement(query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(tx.ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}
