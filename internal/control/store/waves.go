package store

import (
	"database/sql"
	"time"
)

// MaxWave is the most releases that travel together.
const MaxWave = 256

// Phase is what a wave waits for.
type Phase string

// The phases. In Baking a wave waits for a time, and in the others for nodes.
const (
	Preparing  Phase = "preparing"
	Committing Phase = "committing"
	Baking     Phase = "baking"
	// Checking is the last look at the nodes for a wave that baked in the last stage.
	Checking Phase = "checking"
)

// Unstarted is the stage before the first. A new wave has finished baking there.
const Unstarted = -1

// Wave is releases that travel through the stages together.
type Wave struct {
	ID    uint64
	Stage int
	Phase Phase
	// Due is the position that nodes must reach or, in Baking, the time in Unix
	// milliseconds when the bake ends.
	Due uint64
	// Committed is the last stage that was told to serve the wave, or Unstarted.
	Committed int
	// Places is how many flights it set out with, and Members how many it has.
	Places, Members int
	Bulk            bool
	// Pace is package rollout's word for how the wave bakes.
	Pace string
	// Cause is the template's version that it carries, or 0 for tenants' own changes.
	Cause uint64
}

func (tx *Tx) waves(where string, args ...any) (list []Wave, err error) {
	var w Wave
	err = tx.rows(`SELECT id, stage, phase, due, committed, places, members, bulk, pace, cause FROM waves WHERE `+where, args,
		[]any{&w.ID, &w.Stage, &w.Phase, &w.Due, &w.Committed, &w.Places, &w.Members, &w.Bulk, &w.Pace, &w.Cause}, func() error {
			list = append(list, w)
			return nil
		})
	return list, err
}

// Wave returns the wave with an ID, or the zero Wave.
func (tx *Tx) Wave(id uint64) (Wave, error) { return first(tx.waves(`id = $1`, id)) }

// ActiveWaves lists the waves that wait for nodes.
func (tx *Tx) ActiveWaves() ([]Wave, error) {
	return tx.waves(`phase IN ('preparing', 'committing', 'checking')`)
}

// BakingWaves lists a stage's baking waves, of one kind, the first to end first.
func (tx *Tx) BakingWaves(stage int, bulk bool, limit int) ([]Wave, error) {
	return tx.waves(`phase = 'baking' AND stage = $1 AND bulk = $2 ORDER BY due LIMIT $3`, stage, bulk, limit)
}

// BakingStage returns the first stage after another in which a wave bakes.
func (tx *Tx) BakingStage(after int) (stage int, found bool, err error) {
	var lowest sql.NullInt64
	_, err = tx.row(`SELECT MIN(stage) FROM waves WHERE phase = 'baking' AND stage > $1`, []any{after}, &lowest)
	return int(lowest.Int64), lowest.Valid, err
}

// WavesOf lists the waves that carry a template's version.
func (tx *Tx) WavesOf(cause uint64) ([]Wave, error) {
	return tx.waves(`cause = $1 AND cause > 0`, cause)
}

// AwaitsStage reports whether a wave that set out up to a position has yet to be
// committed in a stage.
func (tx *Tx) AwaitsStage(stage int, upTo uint64) (bool, error) {
	return tx.row(`SELECT 1 FROM waves WHERE id <= $1 AND committed < $2 LIMIT 1`, []any{upTo, stage}, new(int))
}

// AddWave stores a wave, with no flights yet, and gives it its ID.
func (tx *Tx) AddWave(w *Wave) error {
	w.ID = tx.Stir()
	return tx.exec(`INSERT INTO waves VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		w.ID, w.Stage, string(w.Phase), w.Due, w.Committed, w.Places, w.Members, w.Bulk, w.Pace, w.Cause)
}

// SaveWave stores how far a wave has come.
func (tx *Tx) SaveWave(w *Wave) error {
	return tx.exec(`UPDATE waves SET stage = $1, phase = $2, due = $3, committed = $4 WHERE id = $5`,
		w.Stage, string(w.Phase), w.Due, w.Committed, w.ID)
}

// Ask puts a wave into the log of its stage, for its phase of Preparing or
// Committing, and saves it with the position at which nodes will have done that.
func (tx *Tx) Ask(w *Wave) error {
	var briefFrom uint64
	if w.Phase == Committing {
		briefFrom = w.Due
	}
	w.Due = tx.takeSeqs(w.Places)
	err := tx.exec(`INSERT INTO steps VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (wave, stage) DO UPDATE SET last_seq = $3, preparing = $5, brief_from = $6`,
		w.ID, w.Stage, w.Due, w.Places, w.Phase == Preparing, briefFrom)
	if err != nil {
		return err
	}
	return tx.SaveWave(w)
}

// Flights lists the members of a wave.
func (tx *Tx) Flights(wave uint64) ([]Standing, error) {
	return tx.standings(fromFlights+`f.wave = $1`, wave)
}

// OldestFlights lists the tenants whose own changes have been rolling for longest,
// and counts all such.
func (tx *Tx) OldestFlights(limit int) (oldest []Standing, total int, err error) {
	if _, err = tx.row(`SELECT COALESCE(SUM(members), 0) FROM waves WHERE cause = 0`, nil, &total); err != nil {
		return nil, 0, err
	}
	oldest, err = tx.standings(fromFlights+`w.cause = 0 ORDER BY f.wave, f.place LIMIT $1`, limit)
	return oldest, total, err
}

// AddFlight puts a tenant, which has no flight, into a wave that counts it already.
func (tx *Tx) AddFlight(name string, f Flight) error {
	return tx.exec(`INSERT INTO flights (name, wave, place, live, version_id, template_id, since, pending) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		name, f.Wave, f.Place, f.Live, f.Version, f.Template, f.Since.UnixMilli(), f.Pending)
}

// MarkPending sets Pending on a tenant's flight.
func (tx *Tx) MarkPending(name string) error {
	return tx.exec(`UPDATE flights SET pending = TRUE WHERE name = $1`, name)
}

// RemoveFlight takes a tenant out of its wave.
func (tx *Tx) RemoveFlight(t Standing) error {
	if err := tx.exec(`DELETE FROM flights WHERE name = $1`, t.Name); err != nil {
		return err
	}
	return tx.shrinkWave(t.Flight.Wave, 1)
}

func (tx *Tx) shrinkWave(id uint64, by int) error {
	var left int
	if _, err := tx.row(`UPDATE waves SET members = members - $1 WHERE id = $2 RETURNING members`, []any{by, id}, &left); left > 0 || err != nil {
		return err
	}
	return tx.removeWave(id)
}

// Recall removes a wave, and has the nodes that serve it read its tenants again.
func (tx *Tx) Recall(w *Wave) error {
	if w.Committed != Unstarted {
		err := tx.exec(`UPDATE served SET seq = f.place + $1, brief_from = 0 FROM flights f WHERE f.wave = $2 AND served.name = f.name`,
			tx.takeSeqs(w.Places)-uint64(w.Places)+1, w.ID)
		if err != nil {
			return err
		}
	}
	return tx.removeWave(w.ID)
}

// removeWave removes a wave with its flights.
func (tx *Tx) removeWave(id uint64) error {
	return tx.execEach([]string{
		`DELETE FROM flights WHERE wave = $1`, `DELETE FROM steps WHERE wave = $1`, `DELETE FROM waves WHERE id = $1`,
	}, id)
}

func (tx *Tx) execEach(queries []string, args ...any) error {
	for _, query := range queries {
		if err := tx.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

// Split moves some of a wave's tenants into a new wave, which is as far along. It stays
// bulk only while it is being prepared, since slow tasting can hold all of an import. Nodes
// see no difference.
func (tx *Tx) Split(w *Wave, names []string) (Wave, error) {
	part := *w
	part.Members, part.Bulk, w.Members = len(names), w.Bulk && w.Phase == Preparing, w.Members-len(names)
	if err := tx.AddWave(&part); err != nil {
		return part, err
	}
	err := tx.exec(`INSERT INTO steps SELECT CAST($1 AS BIGINT), stage, last_seq, places, preparing, brief_from FROM steps WHERE wave = $2`, part.ID, w.ID)
	for i := 0; i < len(names) && err == nil; i++ {
		err = tx.exec(`UPDATE flights SET wave = $1 WHERE name = $2`, part.ID, names[i])
	}
	if err != nil {
		return part, err
	}
	return part, tx.shrinkWave(w.ID, len(names))
}

// Move is a host that a tenant is giving to another.
type Move struct{ Host, Giver string }

// Moves returns, by the tenant that takes them, the hosts that a wave's tenants
// give up. It leaves out those of tenants that are being deleted.
func (tx *Tx) Moves(wave uint64) (map[string][]Move, error) {
	var (
		m     Move
		taker string
	)
	moves := map[string][]Move{}
	return moves, tx.rows(`SELECT v.host, f.name, c.tenant FROM flights f CROSS JOIN vacated v CROSS JOIN claims c
		WHERE f.wave = $1 AND f.live AND v.tenant = f.name AND c.host = v.host`, []any{wave}, []any{&m.Host, &m.Giver, &taker}, func() error {
		moves[taker] = append(moves[taker], m)
		return nil
	})
}

// ForgetVacated records that no stage serves a host which a tenant has given up.
func (tx *Tx) ForgetVacated(name string) error {
	return tx.exec(`DELETE FROM vacated WHERE tenant = $1`, name)
}

// Land makes a wave's releases those that every stage serves, and removes the wave.
// It returns the tenants that have a newer release waiting.
func (tx *Tx) Land(w *Wave, now time.Time) (pending []string, err error) {
	var name string
	err = tx.rows(`SELECT name FROM flights WHERE wave = $1 AND pending`, []any{w.ID}, []any{&name}, func() error {
		pending = append(pending, name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = tx.exec(`INSERT INTO served (name, seq, brief_from, live, version_id, template_id, good_version, good_template)
		SELECT name, place + $1, CASE WHEN renewed THEN 0 ELSE CAST($2 AS BIGINT) END, live, version_id, template_id,
			CASE WHEN soaked THEN version_id ELSE 0 END, CASE WHEN soaked THEN template_id ELSE 0 END
		FROM flights WHERE wave = $3
		ON CONFLICT (name) DO UPDATE SET seq = excluded.seq, brief_from = excluded.brief_from, live = excluded.live,
			version_id = excluded.version_id, template_id = excluded.template_id, quarantined = '',
			prior_version = CASE WHEN served.quarantined = '' THEN served.version_id ELSE 0 END, prior_template = served.template_id,
			good_version = CASE WHEN excluded.good_version > 0 THEN excluded.good_version ELSE served.good_version END,
			good_template = CASE WHEN excluded.good_version > 0 THEN excluded.good_template ELSE served.good_template END`,
		tx.takeSeqs(w.Places)-uint64(w.Places)+1, w.Due, w.ID)
	if err != nil {
		return nil, err
	}
	err = tx.exec(`INSERT INTO landings SELECT version_id, template_id, CAST($1 AS BIGINT) FROM flights WHERE wave = $2 ON CONFLICT DO NOTHING`,
		now.UnixMilli(), w.ID)
	if err != nil {
		return nil, err
	}
	if err := tx.exec(`DELETE FROM vacated WHERE tenant IN (SELECT name FROM flights WHERE wave = $1 AND NOT pending)`, w.ID); err != nil {
		return nil, err
	}
	return pending, tx.removeWave(w.ID)
}
