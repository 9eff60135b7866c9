package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
)

// table is one that the migrations make. Backups know the schema only by these, so a
// new table or column is carried with no change here.
type table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	// types are the columns' declared ones.
	types []string
}

// transient reports whether backups leave the table out.
func (t table) transient() bool { return t.Name == "action_logs" || t.Name == "action_logs_size" }

func (t table) quotedColumns() []string {
	quoted := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		quoted[i] = `"` + column + `"`
	}
	return quoted
}

// tablesOf returns the tables of one version of the schema, by making them in memory.
// A server's own catalogue could list tables that are not Bulkhead's.
func tablesOf(ctx context.Context, schema int) (tables []table, err error) {
	scratch, err := openScratch("")
	if err != nil {
		return nil, err
	}
	err = scratch.transact(ctx, true, func(tx *Tx) error {
		if err := tx.migrate(schema); err != nil {
			return err
		}
		tables, err = tx.tables()
		return err
	})
	return tables, errors.Join(err, scratch.Close())
}

// tables lists those of an SQLite database, but for the record of its migrations.
func (tx *Tx) tables() (tables []table, err error) {
	var name, column, declared string
	err = tx.rows(`SELECT t.name, c.name, upper(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name <> 'migrations' AND t.name NOT LIKE 'sqlite_%' ORDER BY t.rowid, c.cid`,
		nil, []any{&name, &column, &declared}, func() error {
			if len(tables) == 0 || tables[len(tables)-1].Name != name {
				tables = append(tables, table{Name: name})
			}
			t := &tables[len(tables)-1]
			t.Columns, t.types = append(t.Columns, column), append(t.types, declared)
			return nil
		})
	return tables, err
}

// rowsPerInsert saves round trips to a server. SQLite is fastest with one.
const rowsPerInsert = 128

// inserter adds rows to one table, several to a statement where that is faster.
type inserter struct {
	tx    *Tx
	table table
	// one and many are the statements for one row and for rowsPerInsert.
	one, many string
	pending   []any
	bytes     int
}

// inserter returns one whose statements end in suffix. Call flush after the last add.
func (tx *Tx) inserter(t table, suffix string) *inserter {
	tuples := make([]string, rowsPerInsert)
	for row := range tuples {
		places := make([]string, len(t.Columns))
		for i := range places {
			places[i] = "$" + strconv.Itoa(row*len(places)+i+1)
		}
		tuples[row] = "(" + strings.Join(places, ", ") + ")"
	}
	start := `INSERT INTO "` + t.Name + `" (` + strings.Join(t.quotedColumns(), ", ") + `) VALUES `
	return &inserter{tx: tx, table: t, one: start + tuples[0] + suffix, many: start + strings.Join(tuples, ", ") + suffix}
}

func (in *inserter) add(row []any) error {
	// SQLite keeps any value in any column, and PostgreSQL does not.
	for i, value := range row {
		switch typed := value.(type) {
		case int64:
			if in.table.types[i] == "BOOLEAN" {
				value = typed != 0
			}
		case string:
			if in.bytes += len(typed); in.table.types[i] == "BYTEA" {
				value = []byte(typed)
			}
		case []byte:
			if in.bytes += len(typed); in.table.types[i] == "TEXT" {
				value = string(typed)
			} else if typed == nil {
				value = []byte{}
			}
		}
		in.pending = append(in.pending, value)
	}
	if !in.tx.store.engine.shared() || in.bytes > frameBytes*4 || len(in.pending) == rowsPerInsert*len(row) {
		return in.flush()
	}
	return nil
}

func (in *inserter) flush() error {
	values, width := in.pending, len(in.table.Columns)
	in.pending, in.bytes = in.pending[:0], 0
	if len(values) == rowsPerInsert*width {
		return in.tx.exec(in.many, values...)
	}
	for ; len(values) > 0; values = values[width:] {
		if err := in.tx.exec(in.one, values[:width]...); err != nil {
			return err
		}
	}
	return nil
}
