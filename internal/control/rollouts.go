package control

import (
	"context"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Report records a node's progress, which ends the rollouts that it has passed.
// A report on a position that the store cannot vouch for ends none.
func (s *Service) Report(ctx context.Context, node string, report wire.Report) error {
	defer s.store.Wake()
	return s.store.Write(ctx, func(tx *store.Tx) error {
		if vouched, err := tx.Vouches(report.Log, report.Applied); err != nil {
			return err
		} else if !vouched {
			report = wire.Report{}
		}
		for _, failure := range report.Failures {
			seq, _ := strconv.ParseUint(failure.Release, 10, 63)
			if seq > tx.Counters().LastSeq {
				continue
			}
			if err := tx.Reject(seq, failure); err != nil {
				return err
			}
		}
		return tx.SetApplied(node, report.Applied, time.Now())
	})
}

// Rollouts returns the rollouts with these IDs, in the same order, once none of
// them is rolling or wait has passed.
func (s *Service) Rollouts(ctx context.Context, ids []string, wait time.Duration) ([]wire.Rollout, error) {
	rollouts := make([]wire.Rollout, len(ids))
	// refresh reads the rollouts that have not ended. Unless it is to read all, it
	// stops at one that still rolls, so a report costs a long list almost nothing.
	ended := 0
	refresh := func(all bool) error {
		return s.store.Read(ctx, func(tx *store.Tx) (err error) {
			for i := ended; i < len(ids) && (all || i == ended); i++ {
				if rollouts[i], err = readRollout(tx, ids[i]); err != nil {
					return err
				}
				if i == ended && rollouts[i].State != wire.Rolling {
					ended++
				}
			}
			return nil
		})
	}
	// Reading all first refuses an unknown ID before any waiting.
	if err := refresh(true); err != nil || ended == len(ids) || wait <= 0 {
		return rollouts, err
	}
	err := s.await(ctx, wait, func() (bool, error) {
		err := refresh(false)
		return ended == len(ids), err
	})
	if err != nil || ended == len(ids) || s.closed() {
		return rollouts, err
	}
	return rollouts, refresh(true)
}

func (s *Service) closed() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

func readRollout(tx *store.Tx, id string) (wire.Rollout, error) {
	rollout, found, err := tx.Rollout(id)
	if !found && err == nil {
		return rollout, refuse(NotFound, "", "there is no rollout %q; use the ID that the change was answered with", id)
	}
	return rollout, err
}
