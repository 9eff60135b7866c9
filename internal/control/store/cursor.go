package store

import (
	"database/sql"
	"reflect"
)

// cursor is a result that lets other statements run before its end, which a
// connection to PostgreSQL does not.
type cursor struct {
	rows  *sql.Rows
	width int
	// ahead holds the rows that were read to free the connection.
	ahead [][]any
}

// readAhead reads the rest of the result. A nil cursor has none.
func (c *cursor) readAhead() error {
	if c == nil {
		return nil
	}
	for c.rows.Next() {
		values := make([]any, c.width)
		if err := c.rows.Scan(pointersTo(values)...); err != nil {
			return err
		}
		c.ahead = append(c.ahead, values)
	}
	return c.rows.Err()
}

func pointersTo(values []any) []any {
	pointers := make([]any, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}

// next scans the next row, and reports whether it did.
func (c *cursor) next(into []any) (bool, error) {
	switch {
	case len(c.ahead) > 0:
		for i, value := range c.ahead[0] {
			if err := assign(into[i], value); err != nil {
				return false, err
			}
		}
		c.ahead[0], c.ahead = nil, c.ahead[1:]
	case !c.rows.Next():
		return false, c.rows.Err()
	default:
		if err := c.rows.Scan(into...); err != nil {
			return false, err
		}
	}
	for _, target := range into {
		unescapeInto(target)
	}
	return true, nil
}

// assign does what Rows.Scan does with one value.
func assign(target, value any) error {
	if scanner, ok := target.(sql.Scanner); ok {
		return scanner.Scan(value)
	}
	variable := reflect.ValueOf(target).Elem()
	switch kind := variable.Kind(); {
	case value == nil:
		variable.SetZero()
	case kind == reflect.Pointer:
		variable.Set(reflect.New(variable.Type().Elem()))
		return assign(variable.Interface(), value)
	case kind == reflect.Interface:
		variable.Set(reflect.ValueOf(value))
	case kind == reflect.Bool:
		return assignAs[bool](variable, value)
	case variable.CanInt(), variable.CanUint():
		return assignAs[int64](variable, value)
	case variable.CanFloat():
		return assignAs[float64](variable, value)
	default:
		return assignAs[[]byte](variable, value)
	}
	return nil
}

func assignAs[T any](variable reflect.Value, value any) error {
	var converted sql.Null[T]
	err := converted.Scan(value)
	variable.Set(reflect.ValueOf(converted.V).Convert(variable.Type()))
	return err
}
