package store

import (
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// RolloutID returns the public name of a version's rollout. It includes part of
// the log's ID, so that it means nothing to another store.
func (s *Store) RolloutID(versionID uint64) string {
	return s.rolloutPrefix() + strconv.FormatUint(versionID, 10)
}

func (s *Store) rolloutPrefix() string { return s.log[:6] + "-" }

// A rollout's state is not stored. It follows from how far the nodes have come,
// so a report costs the same whether it ends one rollout or a thousand.
const (
	fromRollouts   = ` FROM versions v LEFT JOIN rejections r ON r.version_id = v.id `
	selectRollouts = `SELECT v.id, v.first_seq, v.kind, v.name, v.version, v.created, r.reason` + fromRollouts
	whereRolling   = `WHERE v.id > $1 AND v.first_seq > 0 AND r.reason IS NULL`
)

func (tx *Tx) rollouts(query string, args ...any) ([]wire.Rollout, error) {
	var (
		r            wire.Rollout
		id, firstSeq uint64
		created      int64
		reason       sql.NullString
	)
	list := []wire.Rollout{}
	err := tx.rows(query, args, []any{&id, &firstSeq, &r.Kind, &r.Name, &r.Version, &created, &reason}, func() error {
		r.ID, r.Created, r.Reason = tx.store.RolloutID(id), time.UnixMilli(created).UTC(), reason.String
		switch {
		case reason.Valid:
			r.State = wire.Rejected
		case firstSeq == 0 || id <= tx.counters.Applied:
			r.State = wire.Live
		default:
			r.State = wire.Rolling
		}
		list = append(list, r)
		return nil
	})
	return list, err
}

// Rollout returns the rollout with a public ID, and whether there is one.
func (tx *Tx) Rollout(id string) (wire.Rollout, bool, error) {
	versionID, ok := tx.store.parseRolloutID(id)
	if !ok {
		return wire.Rollout{}, false, nil
	}
	list, err := tx.rollouts(selectRollouts+`WHERE v.id = $1`, versionID)
	if len(list) == 0 {
		return wire.Rollout{}, false, err
	}
	return list[0], true, err
}

func (s *Store) parseRolloutID(id string) (uint64, bool) {
	number, ours := strings.CutPrefix(id, s.rolloutPrefix())
	versionID, err := strconv.ParseUint(number, 10, 63)
	return versionID, ours && err == nil
}

// Rolling returns the oldest rollouts under way, and how many there are in all.
func (tx *Tx) Rolling(limit int) (oldest []wire.Rollout, total int, err error) {
	if _, err := tx.row(`SELECT COUNT(*)`+fromRollouts+whereRolling, []any{tx.counters.Applied}, &total); err != nil {
		return nil, 0, err
	}
	oldest, err = tx.rollouts(selectRollouts+whereRolling+` ORDER BY v.id LIMIT $2`, tx.counters.Applied, limit)
	return oldest, total, err
}

// Reject marks the rollouts that a refused entry carried: the one that took its
// sequence number, and those of the tenant's versions that it overtook before any
// node had applied them. Call it before SetApplied. A first reason is kept.
func (tx *Tx) Reject(seq uint64, f wire.Failure) error {
	err := tx.exec(`INSERT INTO rejections
		SELECT id, CASE kind WHEN 'template' THEN $2 ELSE $3 END FROM versions
		WHERE id = (SELECT MIN(id) FROM versions WHERE id >= $1) AND first_seq BETWEEN 1 AND $1
		ON CONFLICT DO NOTHING`, seq, "tenant "+f.Name+": "+f.Reason, f.Reason)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO rejections
		SELECT id, $1 FROM versions WHERE name = $2 AND kind = 'tenant' AND id > $3 AND id < $4
		ON CONFLICT DO NOTHING`, f.Reason, f.Name, tx.counters.Applied, seq)
}

// SetApplied records how far a node has come.
func (tx *Tx) SetApplied(node string, applied uint64, now time.Time) error {
	tx.counters.Applied = max(tx.counters.Applied, applied)
	return tx.exec(`INSERT INTO nodes VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET applied = $2, reported = $3`,
		node, applied, now.UnixMilli())
}

// Nodes lists the nodes that have reported, in order of name.
func (tx *Tx) Nodes(after string, limit int) ([]wire.NodeStatus, error) {
	head, err := tx.LogHead()
	if err != nil {
		return nil, err
	}
	var (
		node     wire.NodeStatus
		reported int64
	)
	list := []wire.NodeStatus{}
	err = tx.rows(`SELECT name, applied, reported FROM nodes WHERE name > $1 ORDER BY name LIMIT $2`,
		[]any{after, limit}, []any{&node.Name, &node.Applied, &reported}, func() error {
			node.Behind, node.Reported = head-min(head, node.Applied), time.UnixMilli(reported).UTC()
			list = append(list, node)
			return nil
		})
	return list, err
}
