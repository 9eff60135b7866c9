package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const sealedLines = "action log"

// NumberedLine is a line of an action's log. Numbers grow in the order of storing, and
// are about the time of that in microseconds.
type NumberedLine struct {
	Number uint64       `json:"n"`
	Line   wire.LogLine `json:"l"`
}

// LastLineNumber returns the highest that is stored, or zero.
func (tx *Tx) LastLineNumber() (number uint64, err error) {
	_, err = tx.row(`SELECT COALESCE(MAX(seq), 0) FROM action_logs`, nil, &number)
	return number, err
}

// AppendLines stores some lines, and drops those of that tenant and kind that are not
// among the latest keep bytes. It returns how much the log has grown, for GrowLines.
func (tx *Tx) AppendLines(tenant string, life uint64, kind backlog.Kind, lines []NumberedLine, keep int64) (grown int64, err error) {
	var size, total int64
	for i := range lines {
		size += int64(backlog.Size(lines[i].Line.Text))
	}
	body, err := json.Marshal(lines)
	if err != nil {
		return 0, err
	}
	size = max(size, int64(len(body))) // escapes may have made it larger
	_, err = tx.row(`INSERT INTO action_logs VALUES ($1, $2, $3, $4, $5,
		$5 + COALESCE((SELECT total FROM action_logs WHERE tenant = $2 AND kind = $3 ORDER BY seq DESC LIMIT 1), 0), $6) RETURNING total`,
		[]any{lines[len(lines)-1].Number, tenant, kind, life, size, tx.seal(body, sealedLines, tenant)}, &total)
	if err != nil || total <= keep {
		return size, err
	}
	freed, err := tx.sum(`DELETE FROM action_logs WHERE tenant = $1 AND kind = $2 AND seq <
		(SELECT seq FROM action_logs WHERE tenant = $1 AND kind = $2 AND total > $3 ORDER BY seq LIMIT 1) RETURNING size`, tenant, kind, total-keep)
	return size - freed, err
}

// GrowLines adds to the size of all tenants' lines, and returns that.
func (tx *Tx) GrowLines(by int64) (size int64, err error) {
	return tx.sum(`UPDATE action_logs_size SET size = size + $1 RETURNING size`, by)
}

// DropLines removes up to limit of the oldest rows that were stored before a time, or
// with the zero time whenever. It returns their size, for GrowLines.
func (tx *Tx) DropLines(before time.Time, limit int) (freed int64, err error) {
	below := int64(1<<63 - 1)
	if !before.IsZero() {
		below = before.UnixMicro()
	}
	return tx.sum(`DELETE FROM action_logs WHERE seq IN (SELECT seq FROM action_logs WHERE seq < $1 ORDER BY seq LIMIT $2) RETURNING size`, below, limit)
}

// sum adds up the one column of a query's rows.
func (tx *Tx) sum(query string, args ...any) (sum int64, err error) {
	var value int64
	err = tx.rows(query, args, []any{&value}, func() error {
		sum += value
		return nil
	})
	return sum, err
}

// Lines returns all that one life of a tenant has logged after a number, in order.
func (tx *Tx) Lines(tenant string, life, after uint64) (lines []NumberedLine, err error) {
	var sealed []byte
	err = tx.rows(`SELECT sealed FROM action_logs WHERE tenant = $1 AND kind IN (0, 1) AND seq > $2 AND life = $3`,
		[]any{tenant, after, life}, []any{&sealed}, func() error {
			var row []NumberedLine
			body, err := tx.unseal(sealed, sealedLines, tenant)
			if err == nil {
				err = json.Unmarshal(body, &row)
			}
			lines = append(lines, slices.DeleteFunc(row, func(l NumberedLine) bool { return l.Number <= after })...)
			return err
		})
	slices.SortFunc(lines, func(a, b NumberedLine) int { return cmp.Compare(a.Number, b.Number) })
	return lines, err
}
