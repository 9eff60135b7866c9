package agent

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// An empty store begins with up to recentTenants of those that the fleet has served
// most lately, recentPage at a time.
const (
	recentTenants = 4096
	recentPage    = 256
)

// fetchRecent only gives some tenants a head start, so the log need not wait for it to succeed.
func (a *agent) fetchRecent(ctx context.Context) error {
	for skip := 0; skip < recentTenants; skip += recentPage {
		items, err := a.fetchOutOfTurn(ctx, wire.Lookup{Recent: recentPage, Skip: skip}, pageTimeout, func(it *item) {
			it.thrifty = true
			a.orient()
		})
		if err != nil || len(items) == 0 {
			return err
		}
	}
	return nil
}

// finishFilling ends the fetching on demand, once the store has all that there is.
func (a *agent) finishFilling() {
	if !a.bookmark.complete.Load() {
		return
	}
	if a.Board.Demand.Filling() {
		a.writing.Lock()
		defer a.writing.Unlock()
		if _, serving := a.ledger.countHolds(); serving > 0 {
			return
		}
		a.Board.Demand.SetFilling(false)
		_ = a.store.SetFilling(false) // a mark that stays costs the next agent one look at the log
	}
	if !a.inFleet() {
		a.Board.Filled.Store(true)
	}
}
