package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// WorkforceSummary is enough of a wire.Workforce to count and rank its node.
type WorkforceSummary struct {
	// Marks has a letter for each index: 'a' plus the Rank of its seat's health, or a space.
	Marks      string        `json:"marks"`
	Sick       []wire.Seat   `json:"sick,omitempty"`
	Seated     []wire.Seated `json:"seated,omitempty"`
	MoreSeated int           `json:"more_seated,omitempty"`
	// Seed is a wire.Report's ShardSeed.
	Seed []byte `json:"-"`
}

// Rank returns that of the health at a place in Marks, and whether a seat has that index.
func (s *WorkforceSummary) Rank(index int) (int, bool) {
	return min(int(s.Marks[index]-'a'), len(wire.SeatHealths)-1), s.Marks[index] != ' '
}

// SaveWorkforce replaces a node's. The indices of its seats must rise.
func (tx *Tx) SaveWorkforce(node string, w *wire.Workforce, seed []byte) error {
	var marks strings.Builder
	for _, seat := range w.Seats {
		marks.WriteString(strings.Repeat(" ", seat.Index-marks.Len()))
		marks.WriteByte(byte('a' + seat.Health.Rank()))
	}
	summary, summaryErr := json.Marshal(WorkforceSummary{Marks: marks.String(), Sick: w.Sick, Seated: w.Seated, MoreSeated: w.MoreSeated})
	seats, seatsErr := json.Marshal(w.Seats)
	if err := errors.Join(summaryErr, seatsErr); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO workforces VALUES ($1, $2, $3, $4) ON CONFLICT (node) DO UPDATE SET summary = $2, seats = $3, seed = $4`,
		node, string(summary), string(seats), seed)
}

// WorkforceSummaries returns those of all nodes, by name.
func (tx *Tx) WorkforceSummaries() (map[string]WorkforceSummary, error) {
	var (
		node, text string
		seed       []byte
	)
	all := map[string]WorkforceSummary{}
	err := tx.rows(`SELECT node, summary, seed FROM workforces`, nil, []any{&node, &text, &seed}, func() error {
		summary := WorkforceSummary{Seed: seed}
		err := json.Unmarshal([]byte(text), &summary)
		all[node] = summary
		return err
	})
	return all, err
}

// Seats returns a node's workers and cells.
func (tx *Tx) Seats(node string) (seats []wire.Seat, err error) {
	var text string
	found, err := tx.row(`SELECT seats FROM workforces WHERE node = $1`, []any{node}, &text)
	if found {
		err = json.Unmarshal([]byte(text), &seats)
	}
	return seats, err
}

// TenantNames lists the first live tenants after a name, in no order. They come as one row,
// which is several times quicker than a row for each.
func (tx *Tx) TenantNames(after string, limit int) (names []string, last string, err error) {
	var joined, highest sql.NullString
	_, err = tx.row(`SELECT string_agg(name, ' '), MAX(name) FROM
		(SELECT name FROM documents WHERE kind = 'tenant' AND name > $1 AND live ORDER BY name LIMIT $2) page`, []any{after, limit}, &joined, &highest)
	return strings.Fields(joined.String), highest.String, err
}
