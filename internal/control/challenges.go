package control

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// challengePatience is how long a running node is waited for. One that takes longer is
// not waited for again until it has caught up.
const challengePatience = 5 * time.Second

// publishChallenges returns once every node that is in touch answers the challenges, or
// has been waited for long enough. Calls that coincide share their writes. withdraw ends
// them, and those that are never withdrawn end by themselves. It does not wait, and does
// nothing once control is closing, since the CA may still be asking.
func (s *Service) publishChallenges(ctx context.Context, challenges ...wire.Challenge) (withdraw func(), err error) {
	if len(challenges) > wire.MaxChallenges {
		return func() {}, fmt.Errorf("%d challenges are more than the %d that nodes hold; order fewer names at once", len(challenges), wire.MaxChallenges)
	} else if len(challenges) == 0 {
		return func() {}, nil
	}
	var seq uint64
	batch := s.writeNotice(func(tx *store.Tx) (err error) {
		seq, err = tx.AddChallenges(challenges, s.now())
		return err
	})
	if err := batch.wait(ctx); err != nil {
		return func() {}, err
	}
	withdraw = sync.OnceFunc(func() {
		select {
		case <-s.closing:
		default:
			s.writeNotice(func(tx *store.Tx) error { return tx.RemoveChallenges(seq) })
		}
	})
	batch.delivering.Do(func() { go s.deliverChallenges(batch, seq) })
	select {
	case <-batch.delivered:
		return withdraw, nil
	case <-ctx.Done():
		withdraw()
		return withdraw, ctx.Err()
	}
}

// deliverChallenges waits for a whole batch. A node that has one of its challenges has all.
func (s *Service) deliverChallenges(batch *noticeBatch, seq uint64) {
	defer close(batch.delivered)
	receipts := &s.notices.receipts
	if d, err := s.awaitDelivery(context.Background(), seq, challengePatience, receipts.stillLate); err == nil {
		receipts.giveUp(d.unconfirmed, seq)
	}
}
