package control

import (
	"context"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A page of notices ends at noticePageItems purges, or with the one that takes it past noticePageBytes.
const (
	noticePageItems = 4096
	noticePageBytes = 2 << 20
)

// noticeState is what control keeps in memory of notices: the purges and challenges that
// go to every node at once. The zero value is ready.
type noticeState struct {
	receipts receipts
	rations  rations

	mu sync.Mutex
	// open is the batch that has yet to get its turn.
	open *noticeBatch
}

// noticeBatch is the writes that share a transaction.
type noticeBatch struct {
	jobs []func(*store.Tx) error
	// done is closed once err is set.
	done chan struct{}
	err  error

	// delivered is closed once the batch's challenges have been waited for.
	delivering sync.Once
	delivered  chan struct{}
}

// writeNotice has job run in one transaction with all others that come before its turn.
// An error from one fails them all.
func (s *Service) writeNotice(job func(*store.Tx) error) *noticeBatch {
	n := &s.notices
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
		n.open = &noticeBatch{done: make(chan struct{}), delivered: make(chan struct{})}
		go s.writeBatch(n.open)
	}
	n.open.jobs = append(n.open.jobs, job)
	return n.open
}

func (s *Service) writeBatch(b *noticeBatch) {
	n := &s.notices
	defer close(b.done)
	seal := sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.open = nil
	})
	defer seal()
	b.err = s.store.Write(context.Background(), func(tx *store.Tx) error {
		seal()
		for _, job := range b.jobs {
			if err := job(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// wait returns the outcome of the write, which goes on even if ctx ends first.
func (b *noticeBatch) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Notices takes a node's receipt, and returns the notices after it, waiting for up to wait
// until there are any. A node at a position that the store cannot vouch for purges everything.
func (s *Service) Notices(ctx context.Context, request wire.NoticeRequest, wait time.Duration) (page wire.Notices, err error) {
	receipt := store.Receipt{Log: request.Log, Seq: request.After}
	if moved := s.notices.receipts.take(request.Node, receipt, s.now()); moved && s.store.Shared() {
		s.writeNotice(func(tx *store.Tx) error { return tx.SaveReceipt(request.Node, receipt) })
	}
	err = s.await(ctx, wait, func() (bool, error) {
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			page, err = s.noticePage(tx, request)
			return err
		})
		return page.PurgeAll || len(page.Purges) > 0 || page.Challenges != nil || page.Data != nil || page.Drained != nil, err
	})
	return page, err
}

func (s *Service) noticePage(tx *store.Tx, request wire.NoticeRequest) (page wire.Notices, err error) {
	if page.Log, err = tx.Epoch(); err != nil {
		return page, err
	}
	vouched, err := tx.Vouches(request.Log, request.After)
	if err != nil {
		return page, err
	}
	head := tx.Counters().LastSeq
	if vouched {
		page.Purges, page.Next, err = tx.Purges(request.After, noticePageItems, noticePageBytes)
	} else {
		page.PurgeAll, page.Next, request.Challenges = true, head, ""
	}
	if page.More = page.Next < head; err == nil {
		page.Challenges, err = tx.ChallengesUnless(request.Challenges, s.now())
	}
	switch page.Standby = request.Standby; {
	case request.Data == "" || err != nil:
	case request.Standby != 0:
		page.Data, err = agedPlanUnless(tx, request.Standby, request.Data)
	default:
		page.Data, err = rollout.DataPlanUnless(tx, request.Stage, request.Data)
	}
	if err == nil {
		page.Drained, err = drainedUnless(tx, request)
	}
	return page, err
}
