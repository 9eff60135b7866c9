package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// rebuildAtOnce is how many tenants a rebuild takes together. It is few enough
	// that a change does not queue long behind them.
	rebuildAtOnce = 128
	// rebuildPatience is how long a rebuild bears a failure, such as control's absence.
	rebuildPatience = 30 * time.Second
)

// rebuilding is the tally of one rebuild.
type rebuilding struct {
	*agent
	// thorough tastes even the images that stay as they are.
	thorough bool
	done     map[string]bool
	replaced int
	refused  []*wire.Failure
	held     []*item
}

// rebuild translates and tastes every tenant that control has for the node, replaces
// the images that differ, and repairs their links. It removes no tenant.
func (a *agent) rebuild(ctx context.Context) error {
	a.stock.Rebuild(ctx)
	r := &rebuilding{agent: a, thorough: true}
	if err := r.run(ctx); err != nil {
		return err
	}
	if len(r.refused) > 0 {
		return fmt.Errorf("it refused %d of %d tenants, which keep the images that they had; the first is %s: %s",
			len(r.refused), len(r.done), r.refused[0].Name, r.refused[0].Reason)
	}
	return nil
}

// renew brings the images of an earlier edition up to date, once the node has caught
// up with control. It tastes only those that change.
func (a *agent) renew(ctx context.Context) {
	for !a.bookmark.complete.Load() {
		if !pace.Sleep(ctx, lastPause) {
			return
		}
	}
	for {
		select {
		case <-a.seedbed.sown: // this pass does for that too
		default:
		}
		err := (&rebuilding{agent: a}).run(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			a.markEdition()
			return
		}
		a.Logger.Warn("cannot yet renew the images of an earlier release, so tenants' limits and edge ids may be missing", "error", err)
		pace.Sleep(ctx, rebuildPatience)
	}
}

func (r *rebuilding) run(ctx context.Context) error {
	r.done = map[string]bool{}
	// The log only supplies the names: a lookup says what each is to be now.
	for position, more := (store.Cursor{}), true; more; {
		var feed *wire.Feed
		err := persist(ctx, func() (err error) {
			feed, err = r.readLog(ctx, position, 0, true)
			return err
		})
		if err == nil {
			err = r.page(ctx, feed)
		}
		if err != nil {
			return fmt.Errorf("the rebuild stopped after %d tenants, and the node serves on: %w", len(r.done), err)
		}
		position, more = store.Cursor{Log: feed.Log, Seq: feed.Next}, feed.Next < feed.Head
	}
	if err := errors.Join(awaitHolds(ctx, r.held), r.store.Sync()); err != nil {
		return err
	}
	for _, it := range r.held {
		if failure := it.outcome(); failure != nil {
			r.refused = append(r.refused, failure)
		}
	}
	r.Logger.Info("rebuilt the node's store", "tenants", len(r.done), "replaced", r.replaced, "refused", len(r.refused))
	return nil
}

func (r *rebuilding) page(ctx context.Context, feed *wire.Feed) error {
	var names []string
	for _, entry := range feed.Entries {
		if !r.done[entry.Name] && !entry.Deletes() {
			names, r.done[entry.Name] = append(names, entry.Name), true
		}
	}
	for some := range slices.Chunk(names, rebuildAtOnce) {
		var items []*item
		err := persist(ctx, func() (err error) {
			items, err = r.fetchOutOfTurn(ctx, wire.Lookup{Names: some}, pageTimeout, func(it *item) { it.thorough = r.thorough })
			return err
		})
		if err != nil {
			return err
		}
		for _, it := range items {
			switch {
			case it.failure != nil:
				r.refused = append(r.refused, it.failure)
			case it.hold != nil:
				r.held = append(r.held, it)
			case !it.present:
				r.replaced++
			}
		}
	}
	return nil
}

// persist tries until it succeeds, or for rebuildPatience.
func persist(ctx context.Context, try func() error) error {
	for began, pause := time.Now(), firstPause; ; pause = min(2*pause, lastPause) {
		if err := try(); err == nil || time.Since(began) > rebuildPatience || !pace.Sleep(ctx, pause) {
			return err
		}
	}
}
