package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/control/tenure"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The standby fleet is fed from behind: a keeper turns what every stage serves into tenures,
// and those that have aged into a change log for each delay. It has transactions of its own,
// so no rollout waits for it or fails with it, and any control may make its next pass.

const (
	// A pass looks through followWindow positions of the log at most, and works on ageingBatch tenants.
	followWindow = 1 << 14
	ageingBatch  = 128
	// Passes are ageingGap apart unless there is a backlog, and at most ageingIdle.
	ageingGap  = 25 * time.Millisecond
	ageingIdle = time.Minute
	// delayLingers is how long a delay's log is kept for its first node to report.
	delayLingers = time.Minute
)

// ageing is one pass of the keeper.
type ageing struct {
	*Service
	tx    *store.Tx
	state *store.Standby
	// at is the time in Unix milliseconds.
	at int64
}

func (s *Service) rule(delay time.Duration) tenure.Rule {
	return tenure.Rule{Delay: delay, Soak: s.options.Soak}
}

// keepAgeing feeds the standby fleet until ctx ends.
func (s *Service) keepAgeing(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		moved := s.store.Moved()
		wait, err := s.age(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.logger.Error("cannot bring the standby fleet up to date; it serves what it has", "error", err)
		}
		if failing = err != nil; failing {
			wait = time.Second
		} else if wait <= 0 {
			continue
		}
		select {
		case <-ctx.Done():
		case <-moved:
			pace.Sleep(ctx, ageingGap)
		case <-time.After(wait):
		}
	}
}

// age makes a pass if one is due, and returns how long the next can wait unless the store moves.
func (s *Service) age(ctx context.Context) (wait time.Duration, err error) {
	wait = ageingIdle
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		a, err := s.newAgeing(tx)
		if a != nil {
			wait, err = a.wait()
		}
		return err
	})
	if wait > 0 || err != nil {
		return wait, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		a, err := s.newAgeing(tx)
		if a == nil {
			return err
		}
		if err = a.run(); err == nil {
			wait, err = a.wait()
		}
		return err
	})
	return wait, err
}

// newAgeing returns nil for a store that has had no critical tenant and no standby node.
func (s *Service) newAgeing(tx *store.Tx) (*ageing, error) {
	state, err := tx.Standby()
	if state == nil || err != nil {
		return nil, err
	}
	return &ageing{Service: s, tx: tx, state: state, at: s.now().UnixMilli()}, nil
}

func (a *ageing) wait() (time.Duration, error) {
	if a.state.Followed < a.tx.Counters().LastSeq {
		return 0, nil
	}
	due := a.dataDue(a.at + ageingIdle.Milliseconds())
	soonest, err := a.tx.AgedSoonest(1)
	if len(soonest) > 0 {
		due = min(due, soonest[0].Due)
	}
	return time.Duration(due-a.at) * time.Millisecond, err
}

func (a *ageing) run() error {
	caughtUp, err := a.follow()
	// Not before, or something could age that has been undone since.
	if caughtUp && err == nil {
		if err = a.dropDelays(); err == nil {
			err = a.promote()
		}
		if err == nil {
			err = a.ageData()
		}
		a.state.Followed = a.tx.Counters().LastSeq
	}
	if err != nil {
		return err
	}
	return a.tx.SaveStandby(a.state)
}

// promote reviews the tenants that are due.
func (a *ageing) promote() error {
	soonest, err := a.tx.AgedSoonest(ageingBatch)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(soonest, func(row store.Aged) bool { return row.Due > a.at })
	for _, row := range due {
		tenures, err := a.tx.Tenures(row.Name)
		if err == nil {
			err = a.review(row, tenures)
		}
		if err != nil {
			return err
		}
	}
	for i := range a.state.Delays {
		if d := &a.state.Delays[i]; d.Filling && len(due) < ageingBatch {
			d.Filling = false
			a.tx.Stir()
		}
	}
	return nil
}

// dropDelays removes the logs that no node reads.
func (a *ageing) dropDelays() error {
	if len(a.state.Delays) == 0 {
		return nil
	}
	nodes, err := a.tx.StandbyNodes(a.now())
	a.state.Delays = slices.DeleteFunc(a.state.Delays, func(d store.Delay) bool {
		read := slices.ContainsFunc(nodes, func(n store.Node) bool { return n.Standby == d.Length })
		if read || err != nil || a.now().Sub(d.Created) < delayLingers {
			return false
		}
		err = a.tx.RemoveAged(d.Length)
		return true
	})
	return err
}

func checkDelay(delay time.Duration) error {
	if delay < 0 || delay > wire.MaxStandby || delay%time.Millisecond != 0 {
		return refuse(Invalid, "standby", "a delay is in whole milliseconds, and up to %v; correct the node's --standby", wire.MaxStandby)
	}
	return nil
}

// admitDelay begins the log of a delay, unless it has one. The zero delay needs none.
func (s *Service) admitDelay(ctx context.Context, delay time.Duration) error {
	if err := checkDelay(delay); delay == 0 || err != nil {
		return err
	}
	var state *store.Standby
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		state, err = tx.Standby()
		return err
	})
	if err != nil || state.Delay(delay) != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.BeginStandby(); err != nil {
			return err
		}
		a, err := s.newAgeing(tx)
		if err != nil || a.state.Delay(delay) != nil {
			return err
		}
		return a.addDelay(delay)
	})
}

func (a *ageing) addDelay(delay time.Duration) error {
	if err := a.dropDelays(); err != nil {
		return err
	}
	if len(a.state.Delays) >= wire.MaxStandbyDelays {
		return refuse(Conflict, "standby", "the standby nodes have %d different delays, which is the limit; give this one the --standby of another", wire.MaxStandbyDelays)
	}
	a.state.Delays = append(a.state.Delays, store.Delay{Length: delay, Created: a.now(), Since: a.tx.Stir(), Filling: true})
	slices.SortFunc(a.state.Delays, func(x, y store.Delay) int { return cmp.Compare(x.Length, y.Length) })
	if err := a.tx.AddAged(delay); err != nil {
		return err
	}
	return a.run()
}
