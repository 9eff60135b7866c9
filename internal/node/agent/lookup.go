package agent

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// urgentTimeout bounds a lookup that a client is waiting for.
const urgentTimeout = 2 * time.Second

// ask makes a lookup, and returns an item for each tenant of the answer.
func (a *agent) ask(ctx context.Context, lookup wire.Lookup, history int, timeout time.Duration) (*wire.LookupResult, []*item, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lookup.Stage, lookup.Standby = a.Info.Stage, a.Info.Standby
	result, err := a.control.Lookup(ctx, lookup)
	if err == nil {
		err = a.checkDelay(result.Standby)
	}
	if err != nil {
		return nil, nil, err
	}
	a.reached.Store(true)
	a.sow(&result.Feed)
	from, named := newSource(&result.Feed, history), map[string]bool{}
	var items []*item
	for _, entry := range result.Entries {
		// Only the log removes a tenant.
		if len(entry.Tenant) > 0 && !entry.Prepare && !named[entry.Name] {
			items, named[entry.Name] = append(items, &item{Entry: entry, source: from, at: result.Head}), true
		}
	}
	return result, items, nil
}

// take cooks and settles items that have come out of turn. Some may be left held.
func (a *agent) take(ctx context.Context, items []*item) error {
	defer discard(items)
	if err := a.cook(ctx, items); err != nil {
		return err
	}
	return a.settle(ctx, items)
}

// fetchOutOfTurn looks tenants up and takes them, once adjust has seen each.
func (a *agent) fetchOutOfTurn(ctx context.Context, lookup wire.Lookup, timeout time.Duration, adjust func(*item)) ([]*item, error) {
	history, end := a.ledger.beginLookup()
	defer end()
	_, items, err := a.ask(ctx, lookup, history, timeout)
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		adjust(it)
	}
	return items, a.take(ctx, items)
}
