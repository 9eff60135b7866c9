package store

import "time"

// Lane is a queue of hosts. Within one, tenants take turns: each has a place, by the
// time at which it next may have a host that is due. The numbers are stored.
type Lane int

// The lanes, in order of precedence. A host in one of the queued lanes points here,
// and waits only for a CA to take orders.
const (
	LaneRenewalQueued Lane = iota
	LaneRenewal
	LaneNewQueued
	LaneNew
	// LaneBulkQueued is for the hosts of a tenant that has had many orders lately.
	LaneBulkQueued
	// LaneRetry is for hosts that have no certificate, and have failed or do not point here.
	LaneRetry
	// LaneAnnounce holds no hosts. It is for tenants with certificates that nodes have yet to hear of.
	LaneAnnounce
	Lanes
)

// Turn is a tenant's place in a lane.
type Turn struct {
	Tenant string
	Due    time.Time
}

// Turns lists the first in a lane, whether or not they are due.
func (tx *Tx) Turns(lane Lane, limit int) (list []Turn, err error) {
	var (
		name string
		due  int64
	)
	err = tx.rows(`SELECT tenant, due FROM issuance_turns WHERE lane = $1 ORDER BY due LIMIT $2`, []any{lane, limit}, []any{&name, &due}, func() error {
		list = append(list, Turn{Tenant: name, Due: time.UnixMilli(due)})
		return nil
	})
	return list, err
}

// AskTurn gives a tenant a turn at due, unless it has an earlier one.
func (tx *Tx) AskTurn(name string, lane Lane, due time.Time) error {
	return tx.exec(`INSERT INTO issuance_turns VALUES ($1, $2, $3) ON CONFLICT (tenant, lane) DO UPDATE SET due = $3 WHERE issuance_turns.due > $3`,
		name, lane, milliseconds(due))
}

// EndTurn sends a tenant to the back of a lane, or out of it if it has no host there.
func (tx *Tx) EndTurn(name string, lane Lane, now time.Time) error {
	var due int64
	found, err := tx.row(`SELECT due FROM issuance WHERE tenant = $1 AND lane = $2 ORDER BY due LIMIT 1`, []any{name, lane}, &due)
	if err != nil {
		return err
	}
	if !found {
		return tx.exec(`DELETE FROM issuance_turns WHERE tenant = $1 AND lane = $2`, name, lane)
	}
	return tx.exec(`UPDATE issuance_turns SET due = $3 WHERE tenant = $1 AND lane = $2`, name, lane, max(due, now.UnixMilli()))
}

// DueIssuances lists a tenant's hosts in a lane that are due, or whose leases have ended, most overdue first.
func (tx *Tx) DueIssuances(name string, lane Lane, now time.Time, limit int) ([]Issuance, error) {
	return tx.issuances(`tenant = $1 AND lane = $2 AND due <= $3 ORDER BY due LIMIT $4`, name, lane, now.UnixMilli(), limit)
}

// HeldIssuances lists the hosts that have a holder.
func (tx *Tx) HeldIssuances() ([]Issuance, error) { return tx.issuances(`holder <> ''`) }

// Lease gives a host to a holder.
func (tx *Tx) Lease(host, holder string, until time.Time) error {
	return tx.exec(`UPDATE issuance SET holder = $2, due = $3 WHERE host = $1`, host, holder, until.UnixMilli())
}

// ExtendLease puts off the end of a lease, if holder still has it.
func (tx *Tx) ExtendLease(host, holder string, until time.Time) error {
	return tx.exec(`UPDATE issuance SET due = $3 WHERE host = $1 AND holder = $2`, host, holder, until.UnixMilli())
}

// CountIssuances counts a tenant's hosts, up to limit.
func (tx *Tx) CountIssuances(name string, limit int) (count int, err error) {
	_, err = tx.row(`SELECT COUNT(*) FROM (SELECT 1 FROM issuance WHERE tenant = $1 LIMIT $2) AS hosts`, []any{name, limit}, &count)
	return count, err
}

// Mark is a named time, with a note. One that has passed means nothing, and may be removed.
type Mark struct {
	Ends time.Time
	Note string
}

// Mark returns the zero Mark for a name that has none.
func (tx *Tx) Mark(name string) (m Mark, err error) {
	var ends int64
	_, err = tx.row(`SELECT ends, note FROM issuance_marks WHERE name = $1`, []any{name}, &ends, &m.Note)
	m.Ends = moment(ends)
	return m, err
}

// SetMark adds or replaces one.
func (tx *Tx) SetMark(name string, m Mark) error {
	return tx.exec(`INSERT INTO issuance_marks VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET ends = $2, note = $3`, name, milliseconds(m.Ends), m.Note)
}

// ExpireMarks removes some of those that ended before a time.
func (tx *Tx) ExpireMarks(before time.Time) error {
	return tx.exec(`DELETE FROM issuance_marks WHERE name IN (SELECT name FROM issuance_marks WHERE ends < $1 ORDER BY ends LIMIT 1024)`, before.UnixMilli())
}

// Shared reports whether other controls may be at work on the store.
func (s *Store) Shared() bool { return s.engine.shared() }
