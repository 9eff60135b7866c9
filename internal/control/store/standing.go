package store

import "time"

// Standing is where one tenant's releases are. Name is empty where there is no such tenant.
type Standing struct {
	Name string
	// Head is the ID of the stored version, and Number its number. It is a
	// deletion unless Live is set, and From names its template.
	Head, Number uint64
	Live         bool
	From         string

	Served Served
	Flight Flight
}

// Served is what all stages serve of a tenant. Seq is 0 where they were never told of it.
type Served struct {
	Release
	// Live is false for a removal.
	Live           bool
	Seq, BriefFrom uint64
	// Prior was served before, and Good is the last release that has soaked.
	Prior, Good Release
	Quarantined string
	// Used is when a node last said that the tenant has had requests, in Unix milliseconds.
	Used int64
}

// Flight is a tenant's release on its way through the stages. Wave is 0 for none.
type Flight struct {
	Release
	Live  bool
	Wave  uint64
	Place int
	// Committed is its wave's.
	Committed int
	// Since is when the oldest of the changes that it carries set out.
	Since time.Time
	// Pending says that a newer release is to set out when this one has ended.
	Pending bool
	// Renewed says that the tenant has been relogged since, so what nodes have prepared may be out of date.
	Renewed bool
	// Relogged is where in the log that was, for a tenant that has no Served.
	Relogged uint64
}

const selectStandings = `SELECT d.name, d.version_id, d.version, d.live, d.template,
	COALESCE(s.version_id, 0), COALESCE(s.template_id, 0), COALESCE(s.live, FALSE), COALESCE(s.seq, 0), COALESCE(s.brief_from, 0),
	COALESCE(s.prior_version, 0), COALESCE(s.prior_template, 0), COALESCE(s.good_version, 0), COALESCE(s.good_template, 0),
	COALESCE(s.quarantined, ''), COALESCE(f.version_id, 0), COALESCE(f.template_id, 0), COALESCE(f.live, FALSE), COALESCE(f.wave, 0),
	COALESCE(f.place, 0), COALESCE(w.committed, -1), COALESCE(f.since, 0), COALESCE(f.pending, FALSE), COALESCE(s.used, 0),
	COALESCE(f.renewed, FALSE), COALESCE(f.relogged, 0) `

// The three ways to a standing. CROSS JOIN holds SQLite to the order that is written.
const (
	joinWave      = ` LEFT JOIN waves w ON w.id = f.wave `
	fromDocuments = `FROM documents d LEFT JOIN served s ON s.name = d.name LEFT JOIN flights f ON f.name = d.name` + joinWave + `WHERE `
	fromServed    = `FROM served s CROSS JOIN documents d LEFT JOIN flights f ON f.name = d.name` + joinWave +
		`WHERE d.kind = 'tenant' AND d.name = s.name AND `
	fromFlights = `FROM flights f CROSS JOIN documents d LEFT JOIN served s ON s.name = d.name` + joinWave +
		`WHERE d.kind = 'tenant' AND d.name = f.name AND `
)

func (tx *Tx) standings(from string, args ...any) (list []Standing, err error) {
	var (
		t     Standing
		s, f  = &t.Served, &t.Flight
		since int64
	)
	into := []any{
		&t.Name, &t.Head, &t.Number, &t.Live, &t.From,
		&s.Version, &s.Template, &s.Live, &s.Seq, &s.BriefFrom, &s.Prior.Version, &s.Prior.Template, &s.Good.Version, &s.Good.Template,
		&s.Quarantined, &f.Version, &f.Template, &f.Live, &f.Wave, &f.Place, &f.Committed, &since, &f.Pending, &s.Used,
		&f.Renewed, &f.Relogged,
	}
	err = tx.rows(selectStandings+from, args, into, func() error {
		f.Since = time.UnixMilli(since)
		list = append(list, t)
		return nil
	})
	return list, err
}

// Standing returns a tenant's standing.
func (tx *Tx) Standing(name string) (Standing, error) {
	return first(tx.standings(fromDocuments+`d.kind = 'tenant' AND d.name = $1`, name))
}

// Standings lists the tenants, the deleted ones too, in order of name.
func (tx *Tx) Standings(after string, limit int) ([]Standing, error) {
	return tx.standings(fromDocuments+`d.kind = 'tenant' AND d.name > $1 ORDER BY d.name LIMIT $2`, after, limit)
}

// Recent lists the tenants that nodes have served most lately, latest first.
func (tx *Tx) Recent(skip, limit int) ([]Standing, error) {
	return tx.standings(fromServed+`s.used > 0 ORDER BY s.used DESC LIMIT $1 OFFSET $2`, limit, skip)
}

// MarkUsed records that a node has served a tenant.
func (tx *Tx) MarkUsed(name string, now time.Time) error {
	return tx.exec(`UPDATE served SET used = $1 WHERE name = $2`, now.UnixMilli(), name)
}

// MarkGood records that a tenant's release has soaked, if it is served or on its way.
func (tx *Tx) MarkGood(name string, r Release) error {
	const which = ` WHERE name = $1 AND version_id = $2 AND template_id = $3`
	if err := tx.exec(`UPDATE flights SET soaked = TRUE`+which, name, r.Version, r.Template); err != nil {
		return err
	}
	return tx.exec(`UPDATE served SET good_version = version_id, good_template = template_id`+which, name, r.Version, r.Template)
}

// Relog has every node read a tenant again, at the release that its stage serves.
func (tx *Tx) Relog(name string) error {
	seq := tx.Stir()
	served, err := tx.count(`UPDATE served SET seq = $1, brief_from = 0 WHERE name = $2`, seq, name)
	if err != nil {
		return err
	}
	if served > 0 {
		seq = 0
	}
	return tx.exec(`UPDATE flights SET renewed = TRUE, relogged = $1 WHERE name = $2`, seq, name)
}

// Serve puts a release into every stage at once, which is only for undoing a
// failure. The zero Release removes the tenant.
func (tx *Tx) Serve(name string, r Release, quarantined string) error {
	return tx.exec(`INSERT INTO served (name, seq, brief_from, live, version_id, template_id, quarantined) VALUES ($1, $2, 0, $3, $4, $5, $6)
		ON CONFLICT (name) DO UPDATE SET seq = $2, brief_from = 0, live = $3, version_id = $4, template_id = $5, quarantined = $6,
			prior_version = 0, prior_template = 0`,
		name, tx.Stir(), r.Version != 0, r.Version, r.Template, quarantined)
}

// ForgetRollouts empties all record of what nodes serve and of what is on its way.
func (tx *Tx) ForgetRollouts() error {
	for _, table := range []string{"served", "waves", "flights", "steps", "sweeps", "vacated"} {
		if err := tx.exec(`DELETE FROM ` + table); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE nodes SET applied = 0, expires = 0, holding = '[]'`)
}
