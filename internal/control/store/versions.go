package store

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Version is one version of a document, and what became of it.
type Version struct {
	wire.Ref
	ID, Number uint64
	Created    time.Time
	// Live is false for a deletion.
	Live        bool
	Actor, Note string
	// Landed is when it first became live everywhere, under the template version
	// LandedWith. It is zero for one that never did.
	Landed     time.Time
	LandedWith uint64
	// Failure is empty, or wire.Rejected or wire.RolledBack, for Reason.
	Failure wire.RolloutState
	Reason  string
}

const selectVersions = `SELECT v.kind, v.name, v.id, v.version, v.created, v.sealed IS NOT NULL, v.actor, v.note,
	COALESCE(l.landed, 0), COALESCE(l.template_id, 0), COALESCE(r.state, ''), COALESCE(r.reason, '')
	FROM versions v LEFT JOIN landings l ON l.version_id = v.id LEFT JOIN rejections r ON r.version_id = v.id `

func (tx *Tx) versions(where string, args ...any) (list []Version, err error) {
	var (
		v               Version
		created, landed int64
	)
	into := []any{&v.Kind, &v.Name, &v.ID, &v.Number, &created, &v.Live, &v.Actor, &v.Note, &landed, &v.LandedWith, &v.Failure, &v.Reason}
	err = tx.rows(selectVersions+where, args, into, func() error {
		if v.Created, v.Landed = time.UnixMilli(created).UTC(), (time.Time{}); landed != 0 {
			v.Landed = time.UnixMilli(landed).UTC()
		}
		list = append(list, v)
		return nil
	})
	return list, err
}

// first returns the first of a list, or the zero value.
func first[T any](list []T, err error) (item T, _ error) {
	if len(list) > 0 {
		item = list[0]
	}
	return item, err
}

// Version returns the version with an ID, or the zero Version.
func (tx *Tx) Version(id uint64) (Version, error) { return first(tx.versions(`WHERE v.id = $1`, id)) }

// Newest is the bound below which Versions lists all.
const Newest = math.MaxInt64

// Versions lists a document's versions with numbers below before, newest first.
func (tx *Tx) Versions(ref wire.Ref, before uint64, limit int) ([]Version, error) {
	return tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND v.version < $3 ORDER BY v.version DESC LIMIT $4`,
		ref.Name, string(ref.Kind), before, limit)
}

// AllVersions lists every document's versions with IDs below before, newest first.
func (tx *Tx) AllVersions(before uint64, limit int) ([]Version, error) {
	return tx.versions(`WHERE v.id < $1 ORDER BY v.id DESC LIMIT $2`, before, limit)
}

// LastSound returns a document's newest version below before that has not failed,
// and, if landed is set, that has landed. It returns the zero Version for none.
func (tx *Tx) LastSound(ref wire.Ref, before uint64, landed bool) (Version, error) {
	return first(tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND v.version < $3 AND r.version_id IS NULL
		AND (l.version_id IS NOT NULL OR NOT $4) ORDER BY v.version DESC LIMIT 1`, ref.Name, string(ref.Kind), before, landed))
}

// LastDeletion returns the ID of a document's newest deletion that landed, or 0.
func (tx *Tx) LastDeletion(ref wire.Ref) (uint64, error) {
	v, err := first(tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND v.sealed IS NULL AND l.version_id IS NOT NULL
		ORDER BY v.version DESC LIMIT 1`, ref.Name, string(ref.Kind)))
	return v.ID, err
}

// Successor returns the next version of v's document, or the zero Version.
func (tx *Tx) Successor(v Version) (Version, error) {
	return first(tx.versions(`WHERE v.name = $1 AND v.kind = $2 AND v.version = $3`, v.Name, string(v.Kind), v.Number+1))
}

// Failed lists the versions that have failed since a time, latest first.
func (tx *Tx) Failed(since time.Time, limit int) ([]Version, error) {
	return tx.versions(`WHERE r.failed >= $1 ORDER BY r.failed DESC LIMIT $2`, since.UnixMilli(), limit)
}

// Fail records the failure of a document's versions with IDs from after, which is
// left out, to last. One that has failed already keeps its reason.
func (tx *Tx) Fail(ref wire.Ref, after, last uint64, state wire.RolloutState, reason string, now time.Time) error {
	tx.Stir()
	return tx.exec(`INSERT INTO rejections (version_id, reason, state, failed)
		SELECT id, CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS BIGINT) FROM versions WHERE name = $4 AND kind = $5 AND id > $6 AND id <= $7
		ON CONFLICT DO NOTHING`, reason, string(state), now.UnixMilli(), ref.Name, string(ref.Kind), after, last)
}

// LandTemplate records that a template's version has reached all its tenants.
func (tx *Tx) LandTemplate(id uint64, now time.Time) error {
	tx.Stir()
	return tx.exec(`INSERT INTO landings VALUES ($1, 0, $2) ON CONFLICT DO NOTHING`, id, now.UnixMilli())
}

// Content is what a node needs of a version.
type Content struct {
	Number     uint64
	Restricted bool
	Body       []byte
}

// Content returns the content of the version with an ID.
func (tx *Tx) Content(id uint64) (c Content, err error) {
	var kind, name string
	_, err = tx.row(`SELECT kind, name, version, restricted, sealed FROM versions WHERE id = $1`, []any{id},
		&kind, &name, &c.Number, &c.Restricted, &c.Body)
	if err == nil {
		c.Body, err = tx.unseal(c.Body, kind, name)
	}
	return c, err
}

// RolloutID returns the public name of a version's rollout. It includes part of
// the log's ID, so that it means nothing to another store.
func (s *Store) RolloutID(versionID uint64) string {
	return s.rolloutPrefix() + strconv.FormatUint(versionID, 10)
}

func (s *Store) rolloutPrefix() string { return s.Log()[:6] + "-" }

// ParseRolloutID returns the version's ID in a rollout's, or 0.
func (s *Store) ParseRolloutID(id string) uint64 {
	number, ours := strings.CutPrefix(id, s.rolloutPrefix())
	if versionID, err := strconv.ParseUint(number, 10, 63); ours && err == nil {
		return versionID
	}
	return 0
}
