package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
)

// saveEvery is how often the cursor is saved. No change waits for that: after a
// crash, the entries since are taken again.
const saveEvery = 500 * time.Millisecond

// bookmark is what the disk says of the agent's place in the log.
type bookmark struct {
	// complete is set once the head of a settled log has been reached.
	complete atomic.Bool

	// saving is held while the cursor is written. It comes before mu.
	saving sync.Mutex
	saved  store.Cursor

	mu    sync.Mutex
	reach store.Cursor
	// void says that the saved cursor is from before a replay.
	void bool
	// marked says that the store has the mark of one that is filling.
	marked bool
}

func (b *bookmark) reached() store.Cursor {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reach
}

// markReach records what the next agent must know if this one dies while it writes
// changes up to reach. The caller holds writing.
func (a *agent) markReach(reach store.Cursor) error {
	b := &a.bookmark
	b.mu.Lock()
	void := b.void
	b.mu.Unlock()
	if void {
		if err := a.voidCursor(); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.marked && a.Board.Demand.Filling() {
		if err := a.store.SetFilling(true); err != nil {
			return err
		}
		b.marked = true
	}
	if reach.Log == "" || reach.Seq <= b.reach.Seq && b.reach.Log != "" {
		return nil
	}
	err := a.store.SaveReach(reach)
	if err == nil {
		b.reach = reach
	}
	return err
}

func (a *agent) voidCursor() error {
	b := &a.bookmark
	b.saving.Lock()
	defer b.saving.Unlock()
	if b.saved != (store.Cursor{}) {
		if err := a.store.SaveCursor(store.Cursor{}); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.saved, b.void = store.Cursor{}, false
	return nil
}

func (a *agent) saveBookmark() error {
	b := &a.bookmark
	b.saving.Lock()
	defer b.saving.Unlock()
	position, strays, changed, ok := a.ledger.toSave()
	if changed {
		if err := a.store.SaveList(store.Strays, strays); err != nil {
			a.ledger.saveStraysAgain()
			return err
		}
	}
	if !ok || position == b.saved {
		return nil
	}
	err := a.store.SaveCursor(position)
	if err == nil {
		b.saved = position
	}
	return err
}

// keepHouse does what no change has to wait for.
func (a *agent) keepHouse(ctx context.Context) {
	for failing := false; pace.Sleep(ctx, pace.Until(saveEvery)); {
		a.prepared.dropBefore(time.Now().Add(-shelfLife))
		a.ledger.tidy()
		err := a.saveBookmark()
		if err != nil && !failing {
			a.Logger.Warn("cannot save the node's place in the log; after a restart, it takes the latest changes again", "error", err)
		}
		failing = err != nil
	}
}
