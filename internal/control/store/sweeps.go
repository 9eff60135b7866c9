package store

import "github.com/bulkhead/bulkhead/internal/wire"

// SweepPhase is how far a template's version has come through its tenants.
type SweepPhase string

// The phases of a sweep, in order.
const (
	// Trying has the version with a few tenants, none of which has passed a stage.
	Trying SweepPhase = "trying"
	// Tried is Trying once some have.
	Tried SweepPhase = "tried"
	// Sweeping sends out the rest, and Swept waits for the last of them to land.
	Sweeping SweepPhase = "sweeping"
	Swept    SweepPhase = "swept"
)

// Sweep is a template's version on its way through the template's tenants.
type Sweep struct {
	Template  string
	VersionID uint64
	Phase     SweepPhase
	// After is the Head of the last tenant that has been sent out.
	After uint64
}

// Sweeps lists the sweeps under way.
func (tx *Tx) Sweeps() (list []Sweep, err error) {
	var s Sweep
	err = tx.rows(`SELECT template, version_id, phase, after_id FROM sweeps`, nil, []any{&s.Template, &s.VersionID, &s.Phase, &s.After}, func() error {
		list = append(list, s)
		return nil
	})
	return list, err
}

// SaveSweep adds or replaces a template's sweep.
func (tx *Tx) SaveSweep(s Sweep) error {
	return tx.exec(`INSERT INTO sweeps VALUES ($1, $2, $3, $4) ON CONFLICT (template) DO UPDATE SET version_id = $2, phase = $3, after_id = $4`,
		s.Template, s.VersionID, string(s.Phase), s.After)
}

// RemoveSweep ends a template's sweep.
func (tx *Tx) RemoveSweep(template string) error {
	return tx.exec(`DELETE FROM sweeps WHERE template = $1`, template)
}

const ofTemplate = `d.template = $1 AND d.template <> '' `

// MemberStandings lists a template's tenants whose Head is above after, in order of it.
func (tx *Tx) MemberStandings(template string, after uint64, limit int) ([]Standing, error) {
	return tx.standings(fromDocuments+ofTemplate+`AND d.version_id > $2 ORDER BY d.version_id LIMIT $3`, template, after, limit)
}

// Canaries lists tenants that a template's version could be tried on: they serve
// their stored version under another, and have no flight. With used set, it lists
// only those among the 4096 or so of all tenants that have had requests most lately, latest first.
func (tx *Tx) Canaries(s Sweep, used bool, limit int) ([]Standing, error) {
	const free = ofTemplate + `AND f.name IS NULL AND s.version_id = d.version_id AND s.template_id <> $2 AND s.quarantined = '' `
	if used {
		const lately = `AND s.used >= COALESCE((SELECT used FROM served WHERE used > 0 ORDER BY used DESC LIMIT 1 OFFSET 4096), 1) `
		return tx.standings(fromServed+free+lately+`AND s.used > 0 ORDER BY s.used DESC LIMIT $3`, s.Template, s.VersionID, limit)
	}
	return tx.standings(fromDocuments+free+`ORDER BY d.version_id LIMIT $3`, s.Template, s.VersionID, limit)
}

// ServesTemplate reports whether every stage serves some tenant with a template's version.
func (tx *Tx) ServesTemplate(template string, versionID uint64) (bool, error) {
	list, err := tx.standings(fromDocuments+ofTemplate+`AND s.template_id = $2 AND s.quarantined = '' LIMIT 1`, template, versionID)
	return len(list) > 0, err
}

// FlightsUnder lists the tenants whose flights have a template's version. It reads all flights.
func (tx *Tx) FlightsUnder(versionID uint64) ([]Standing, error) {
	return tx.standings(fromFlights+`f.template_id = $1`, versionID)
}

// BusyElsewhere reports whether one of a template's tenants has a flight under
// another of its versions.
func (tx *Tx) BusyElsewhere(s Sweep) (bool, error) {
	list, err := tx.standings(fromDocuments+ofTemplate+`AND f.template_id <> $2 LIMIT 1`, s.Template, s.VersionID)
	return len(list) > 0, err
}

// AwaitsMember reports whether one of a template's tenants is to take its version
// when a flight of the tenant's own has ended.
func (tx *Tx) AwaitsMember(s Sweep) (bool, error) {
	list, err := tx.standings(fromFlights+ofTemplate+`AND f.pending AND f.template_id <> $2 LIMIT 1`, s.Template, s.VersionID)
	return len(list) > 0, err
}

// CountMembers counts a template's tenants whose Head is above after, and at most upTo. It reads their part of an index.
func (tx *Tx) CountMembers(template string, after, upTo uint64) (members int, err error) {
	_, err = tx.row(`SELECT COUNT(*) FROM documents d WHERE `+ofTemplate+`AND d.version_id > $2 AND d.version_id <= $3`,
		[]any{template, after, upTo}, &members)
	return members, err
}

// Withdraw returns each tenant that a template's version has landed on, and that has
// not changed since, to the release that it had before.
func (tx *Tx) Withdraw(template string, versionID uint64) error {
	count, err := tx.count(`UPDATE served SET seq = members.place + $3, brief_from = 0, template_id = prior_template, prior_version = 0
		FROM (SELECT s.name, ROW_NUMBER() OVER () AS place FROM documents d CROSS JOIN served s WHERE s.name = d.name AND `+ofTemplate+`
			AND s.template_id = $2 AND s.prior_version = s.version_id) AS members
		WHERE served.name = members.name`, template, versionID, tx.counters.LastSeq)
	tx.takeSeqs(int(count))
	return err
}

// AddStrike records that a template's version has failed for one tenant.
func (tx *Tx) AddStrike(versionID uint64, failure wire.TenantFailure, severe bool) error {
	return tx.exec(`INSERT INTO strikes VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, versionID, failure.Name, severe, failure.Reason)
}

// CountStrikes counts the tenants that a template's version has failed for.
func (tx *Tx) CountStrikes(versionID uint64) (all, severe int, err error) {
	_, err = tx.row(`SELECT COUNT(*), COUNT(CASE WHEN severe THEN 1 END) FROM strikes WHERE version_id = $1`, []any{versionID}, &all, &severe)
	return all, severe, err
}

// Strikes lists the first of those tenants, in order of name.
func (tx *Tx) Strikes(versionID uint64, limit int) (list []wire.TenantFailure, err error) {
	var f wire.TenantFailure
	err = tx.rows(`SELECT name, reason FROM strikes WHERE version_id = $1 ORDER BY name LIMIT $2`, []any{versionID, limit},
		[]any{&f.Name, &f.Reason}, func() error {
			list = append(list, f)
			return nil
		})
	return list, err
}
