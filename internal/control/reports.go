package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A pass reads every node, and every node reports each second. So reports that come together
// share one, and past smallFleet nodes the next waits gatherPerNode for each, up to gatherAtMost.
const (
	smallFleet    = 20
	gatherPerNode = 100 * time.Microsecond
	gatherAtMost  = wire.ReportEvery / 4
)

type reportQueue struct {
	mu      sync.Mutex
	waiting []*queuedReport
	// turn is held by the caller that stores those waiting, and guards next.
	turn chan struct{}
	next time.Time
}

type queuedReport struct {
	node   string
	report wire.Report
	result chan error
}

// queueReport returns once the report is stored, by this caller or another.
func (s *Service) queueReport(ctx context.Context, node string, report wire.Report) error {
	q, own := &s.reports, &queuedReport{node, report, make(chan error, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, own)
	q.mu.Unlock()
	select {
	case err := <-own.result:
		return err
	case q.turn <- struct{}{}:
		if len(own.result) == 0 {
			time.Sleep(time.Until(q.next))
			for _, batch := range q.take() {
				s.storeReports(context.WithoutCancel(ctx), batch)
			}
		}
		<-q.turn
		return <-own.result
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(r *queuedReport) bool { return r == own })
		return ctx.Err()
	}
}

// take empties the queue. A failure is undone at the end of its pass, so it ends its batch.
func (q *reportQueue) take() (batches [][]*queuedReport) {
	q.mu.Lock()
	defer q.mu.Unlock()
	start := 0
	for i, r := range q.waiting {
		if len(r.report.Failures) > 0 || i == len(q.waiting)-1 {
			batches, start = append(batches, q.waiting[start:i+1]), i+1
		}
	}
	q.waiting = nil
	return batches
}

// storeReports gives each its result. If one of them fails the pass, the others have another.
func (s *Service) storeReports(ctx context.Context, batch []*queuedReport) {
	refusals, nodes, culprit := make([]error, len(batch)), 0, -1
	err := s.roll(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
		nodes = pass.Nodes()
		for i, r := range batch {
			if err := s.storeReport(tx, pass, r.node, r.report); errors.Is(err, rollout.ErrNameTaken) {
				refusals[i] = err
			} else if err != nil {
				culprit = i
				return err
			}
		}
		return nil
	})
	s.reports.next = time.Now().Add(min(time.Duration(nodes-smallFleet)*gatherPerNode, gatherAtMost))
	if culprit >= 0 && len(batch) > 1 {
		batch[culprit].result <- err
		s.storeReports(ctx, slices.Delete(batch, culprit, culprit+1))
		return
	}
	for i, r := range batch {
		r.result <- cmp.Or(err, refusals[i])
	}
}

func (s *Service) storeReport(tx *store.Tx, pass *rollout.Pass, node string, report wire.Report) error {
	if vouched, err := tx.Vouches(report.Log, report.Applied); err != nil {
		return err
	} else if !vouched {
		report.Applied, report.Mandated = 0, 0
	}
	if err := s.hear(tx, pass, node, &report); err != nil {
		return err
	}
	if report.Workforce != nil {
		if err := tx.SaveWorkforce(node, report.Workforce, report.ShardSeed); err != nil {
			return err
		}
	}
	if err := s.recordIncidents(tx, node, report.Incidents, report.OpenIncidents); err != nil {
		return err
	}
	return s.recordOrders(tx, node, &report)
}
