package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// drillsKept is how many drills have a record. Those that ran longest ago give way.
const drillsKept = 100

// LastBackup returns when the newest backup began, or zero.
func (tx *Tx) LastBackup() (time.Time, error) {
	var began int64
	_, err := tx.row(`SELECT began FROM last_backup`, nil, &began)
	return moment(began), err
}

// NoteBackup records a backup, unless a newer one is on record. A record that is later
// than now was made under a wrong clock, and gives way.
func (tx *Tx) NoteBackup(began, now time.Time) error {
	return tx.exec(`UPDATE last_backup SET began = $1 WHERE began < $1 OR began > $2`, began.UnixMilli(), now.UnixMilli())
}

// NoteDrill records a drill's result.
func (tx *Tx) NoteDrill(result wire.DrillResult, now time.Time) error {
	query := `INSERT INTO drills VALUES ($1, 0, $2, $2) ON CONFLICT (name) DO UPDATE SET failed = $2, ran = $2`
	if result.Passed {
		query = `INSERT INTO drills VALUES ($1, $2, 0, $2) ON CONFLICT (name) DO UPDATE SET passed = $2, ran = $2`
	}
	if err := tx.exec(query, result.Name, now.UnixMilli()); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM drills WHERE name NOT IN (SELECT name FROM drills ORDER BY ran DESC LIMIT $1)`, drillsKept)
}

// Drills lists the records, in order of name.
func (tx *Tx) Drills() ([]wire.DrillRecord, error) {
	var (
		name           string
		passed, failed int64
	)
	list := []wire.DrillRecord{}
	err := tx.rows(`SELECT name, passed, failed FROM drills ORDER BY name`, nil, []any{&name, &passed, &failed}, func() error {
		list = append(list, wire.DrillRecord{Name: name, Passed: moment(passed), Failed: moment(failed)})
		return nil
	})
	return list, err
}
