package store

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// AddChallenges publishes challenges for wire.ChallengeLasts, under a new sequence number,
// which wakes the nodes. Those that have expired go, and the oldest past the limit.
func (tx *Tx) AddChallenges(challenges []wire.Challenge, now time.Time) (seq uint64, err error) {
	seq = tx.Stir()
	for _, c := range challenges {
		err := tx.exec(`DELETE FROM challenges WHERE host = $1 AND type = $2 AND (token = $3 OR type = 'tls-alpn-01')`, c.Host, c.Type, c.Token)
		if err != nil {
			return 0, err
		}
		err = tx.exec(`INSERT INTO challenges VALUES ($1, $2, $3, $4, $5, $6)`, c.Host, c.Type, c.Token, c.Answer, now.Add(wire.ChallengeLasts).UnixMilli(), seq)
		if err != nil {
			return 0, err
		}
	}
	return seq, tx.exec(`DELETE FROM challenges WHERE expires <= $1 OR seq <= (SELECT seq FROM challenges ORDER BY seq DESC LIMIT 1 OFFSET $2)`,
		now.UnixMilli(), wire.MaxChallenges)
}

// RemoveChallenges withdraws those that were added under seq, and not again since.
func (tx *Tx) RemoveChallenges(seq uint64) error {
	removed, err := tx.count(`DELETE FROM challenges WHERE seq = $1`, seq)
	if removed > 0 {
		tx.Stir()
	}
	return err
}

// ChallengesUnless returns those that are published, or nil if they have that tag.
func (tx *Tx) ChallengesUnless(tag string, now time.Time) (*wire.ChallengeSet, error) {
	var count, latest, sum int64
	_, err := tx.row(`SELECT COUNT(*), COALESCE(MAX(seq), 0), CAST(COALESCE(SUM(seq), 0) AS BIGINT) FROM challenges WHERE expires > $1`,
		[]any{now.UnixMilli()}, &count, &latest, &sum)
	set := &wire.ChallengeSet{Tag: fmt.Sprintf("%x.%x.%x", count, latest, sum), Items: []wire.Challenge{}}
	if set.Tag == tag || err != nil {
		return nil, err
	}
	var c wire.Challenge
	return set, tx.rows(`SELECT host, type, token, answer FROM challenges WHERE expires > $1 ORDER BY seq`,
		[]any{now.UnixMilli()}, []any{&c.Host, &c.Type, &c.Token, &c.Answer}, func() error {
			set.Items = append(set.Items, c)
			return nil
		})
}
