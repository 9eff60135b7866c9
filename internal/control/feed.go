package control

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A page of the feed ends at about feedPageItems entries, or with the entry that
// takes it past feedPageBytes.
const (
	feedPageItems = 512
	feedPageBytes = 2 << 20
)

// firstPass follows `run`'s first pass over its files, until the node serves them.
type firstPass struct {
	// done is set when the files are stored, at the position end, and served when
	// the stage that asks has been told to serve them.
	done, served atomic.Bool
	end          atomic.Uint64
	// toldUnserved is true while the last page of the feed said Settled: false.
	toldUnserved atomic.Bool
	// straggling is set when only tenants that left their waves remain, and impatient
	// when they have had stragglersGet.
	straggling, impatient atomic.Bool
}

// stragglersGet is how long the first pass waits for tenants that are slow to taste.
const stragglersGet = 10 * time.Second

// Settle records that the first pass over the tenant files is done.
func (s *Service) Settle() {
	s.firstPass.done.Store(true)
	s.store.Wake()
}

// settled reports whether a snapshot, taken after done was read, has the first pass
// committed in a stage.
func (s *Service) settled(tx *store.Tx, done bool, stage int) (bool, error) {
	f := &s.firstPass
	if !done || f.served.Load() {
		return done, nil
	}
	f.end.CompareAndSwap(0, tx.Counters().LastSeq)
	waiting, err := tx.AwaitsStage(stage, f.end.Load())
	if err == nil && !waiting && !f.impatient.Load() {
		if waiting, err = tx.AwaitsStage(stage, tx.Counters().LastSeq); waiting && !f.straggling.Swap(true) {
			time.AfterFunc(stragglersGet, func() { f.impatient.Store(true); s.store.Wake() })
		}
	}
	if err == nil && !waiting {
		f.served.Store(true)
	}
	return !waiting, err
}

// Feed returns the page of a stage's change log after a position, waiting for the log
// to move or for control to settle. A position that the store cannot vouch for is
// answered at once, from the start.
func (s *Service) Feed(ctx context.Context, request wire.FeedRequest) (feed wire.Feed, err error) {
	if request.Standby != 0 {
		return s.agedFeed(ctx, request)
	}
	pass := &s.firstPass
	// Control may have settled between two requests, which is news to the caller too.
	wasSettled := pass.served.Load() && !pass.toldUnserved.Load()
	err = s.await(ctx, request.Wait, func() (bool, error) {
		done := pass.done.Load()
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			if feed, err = s.page(tx, request); err == nil {
				feed.Settled, err = s.settled(tx, done, request.Stage)
			}
			return err
		})
		return feed.Next != request.After || feed.Replay || feed.Mandates != nil || feed.Settled != wasSettled, err
	})
	if err == nil {
		pass.toldUnserved.Store(!feed.Settled)
	}
	return feed, err
}

func (s *Service) page(tx *store.Tx, request wire.FeedRequest) (wire.Feed, error) {
	page, err := s.newPage(tx, request.Stage)
	if err != nil {
		return wire.Feed{}, err
	}
	vouched, err := tx.Vouches(request.Log, request.After)
	if err != nil {
		return wire.Feed{}, err
	}
	if page.Replay = !vouched; page.Replay {
		request.After = 0
	}
	if request.Mandates != "" {
		if page.Mandates, err = tx.MandatesUnless(request.Mandates, s.now().Add(-wire.ReleaseLasts)); err != nil {
			return wire.Feed{}, err
		}
	}
	if page.Orders, err = ordersFor(tx, request.Node, request.Stage); err == nil && request.Standby != 0 {
		err = page.readAged(request.Standby, request.After)
		return page.Feed, err
	} else if err != nil || request.After == page.Head {
		return page.Feed, err
	}
	entries, upTo, err := tx.Entries(request.Stage, request.After, feedPageItems)
	page.Next = upTo
	for i := 0; i < len(entries) && err == nil; i++ {
		e := &entries[i]
		if page.size >= feedPageBytes {
			page.Next = e.Seq - 1
			break
		}
		err = page.add(e, request.Brief && e.BriefFrom != 0 && request.After >= e.BriefFrom)
	}
	return page.Feed, err
}
