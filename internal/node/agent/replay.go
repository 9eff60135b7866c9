package agent

import (
	"context"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// straysNamed is how many strays the warning names.
const straysNamed = 10

// prove forgets the cursor if a commit that was cut short came from a history that
// control has lost. The cursor alone can be in a restored copy when that commit is not.
func (a *agent) prove(ctx context.Context) error {
	if !a.unproven {
		return nil
	}
	a.writing.Lock()
	defer a.writing.Unlock()
	if reach := a.store.Reach(); reach != a.cursor {
		feed, err := a.control.Feed(ctx, wire.FeedRequest{Log: reach.Log, After: reach.Seq})
		if err != nil {
			return err
		}
		if feed.Replay {
			a.cursor = store.Cursor{}
			if err := a.store.SaveCursor(a.cursor); err != nil {
				return err
			}
		}
	}
	a.unproven = false
	return nil
}

// trackStrays takes each committed batch, and warns when a replay has ended without
// naming every tenant in the store. They stay: a lost control.db must not empty the node.
func (a *agent) trackStrays(b *batch) (err error) {
	if b.replay {
		if a.strays, err = a.store.Tenants(); err != nil {
			return err
		}
	}
	for _, name := range b.named {
		delete(a.strays, name)
	}
	if !b.settled || !b.caughtUp {
		return nil
	}
	if names := slices.Sorted(maps.Keys(a.strays)); len(names) > 0 {
		a.Logger.Warn("the node serves tenants that control does not know; apply each again, or remove it with `bulkhead delete NAME`",
			"count", len(names), "first", names[:min(len(names), straysNamed)])
	}
	a.strays = nil
	return nil
}
