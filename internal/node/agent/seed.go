package agent

import (
	"bytes"
	"context"
	"sync"

	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// seedbed keeps the fleet's seed, so that tenants keep their ids while a control of an
// earlier release answers.
type seedbed struct {
	mu      sync.Mutex
	seed    []byte
	unsaved bool
	// sown is signalled when the first seed comes to a store that already has images.
	sown chan struct{}
}

// sow takes a page's seed, or gives the last one to a page that has none.
func (a *agent) sow(feed *wire.Feed) {
	bed := &a.seedbed
	bed.mu.Lock()
	defer bed.mu.Unlock()
	if len(feed.Seed) > 0 && !bytes.Equal(feed.Seed, bed.seed) {
		if len(bed.seed) == 0 && !a.store.Empty() {
			_ = a.store.SaveEdition(0) // for the next agent, if this one does not finish
			bed.sown <- struct{}{}
		}
		bed.seed, bed.unsaved = feed.Seed, true
	}
	if feed.Seed = bed.seed; bed.unsaved {
		bed.unsaved = a.store.SaveFleetSeed(bed.seed) != nil
	}
}

// keepEdition renews the images if they are of an earlier edition, or were made with no seed.
func (a *agent) keepEdition(ctx context.Context, stale bool) {
	if stale {
		a.renew(ctx)
	}
	select {
	case <-a.seedbed.sown:
		a.renew(ctx)
	case <-ctx.Done():
	}
}

// markEdition leaves the store unmarked while a renewal for the seed is due.
func (a *agent) markEdition() {
	a.seedbed.mu.Lock()
	defer a.seedbed.mu.Unlock()
	if len(a.seedbed.sown) == 0 {
		_ = a.store.SaveEdition(translate.Edition) // without it, the next agent renews the images again
	}
}
