package agent

import (
	"context"
	"errors"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxHolds is how many slow verdicts may be awaited before the log waits too.
const maxHolds = 1024

// hold is an item whose verdict is slow. While it lasts, reports name it and the
// saved cursor stays before it, so that the next agent would meet it again.
type hold struct {
	wire.TenantRelease
	prepare bool
	at      uint64
	page    *store.Cursor
	// ended is closed once the item has been settled or overtaken.
	ended chan struct{}
	// trouble is what keeps the node from settling it. The ledger guards it.
	trouble string
	// failure is the item's, and may be read once it has ended.
	failure *wire.Failure
}

func (h *hold) over() bool {
	select {
	case <-h.ended:
		return true
	default:
		return false
	}
}

// overtakenBy reports whether a settled item of the same tenant makes the hold pointless. One
// for preparing does so even while it is held itself, so that no tenant can pile up holds.
func (h *hold) overtakenBy(it *item) bool {
	switch {
	case it.hold == h, it.at < h.at, it.thrifty, it.standIn:
		return false
	case it.Prepare:
		return h.prepare
	case it.later != nil:
		return false
	case it.Release == h.Release:
		return !it.Brief // the held image may have newer certificates than the one in place
	}
	return !h.prepare || it.Deletes()
}

// holdBack leaves a copy of an item to a goroutine that awaits its verdict.
func (a *agent) holdBack(ctx context.Context, it *item) {
	it.hold = &hold{TenantRelease: it.release(), prepare: it.Prepare, at: it.at, page: it.page, ended: make(chan struct{})}
	a.ledger.addHold(it.hold)
	held := *it
	go func() {
		defer discard([]*item{&held})
		defer held.abandonTasting()
		for ctx.Err() == nil && !held.hold.over() {
			err := a.conclude(ctx, &held)
			if err == nil || errors.Is(err, errOutdated) && held.page == nil {
				a.ledger.endHold(held.hold)
				a.finishFilling()
				a.announce()
				return
			}
			a.ledger.setTrouble(held.hold, describeTrouble(err))
			pace.Sleep(ctx, lastPause)
		}
		// One from the log must stay in the last report, and before the saved cursor.
		if held.page == nil {
			a.ledger.endHold(held.hold)
		}
	}()
}

func (it *item) abandonTasting() {
	if it.abandon != nil {
		it.abandon()
	}
}

// conclude takes a held item as far as it can, from wherever the last attempt left it.
func (a *agent) conclude(ctx context.Context, it *item) error {
	if it.later == nil && it.untasted() {
		verdicts, err := a.tasters.Taste(ctx, [][]byte{it.image})
		if err != nil {
			return err
		}
		if err := a.heed(it, verdicts[0]); err != nil {
			return err
		}
	}
	if it.later != nil {
		var verdict taster.Verdict
		select {
		case verdict.Err = <-it.later:
		case <-it.hold.ended:
			return nil
		case <-ctx.Done():
		}
		// The end of ctx ends the tasters too, which is no verdict.
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.heed(it, verdict); err != nil {
			return err
		}
	}
	a.store.Flush([]*store.Staged{it.staged})
	if err := a.settle(ctx, []*item{it}); err != nil {
		it.staged.Discard()
		it.staged = nil
		return err
	}
	return a.store.Sync()
}

// outcome returns a settled item's failure, once any hold on it has ended.
func (it *item) outcome() *wire.Failure {
	if it.hold != nil {
		return it.hold.failure
	}
	return it.failure
}

// awaitHolds waits until no item is held.
func awaitHolds(ctx context.Context, items []*item) error {
	for _, it := range items {
		if it.hold == nil {
			continue
		}
		select {
		case <-it.hold.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
