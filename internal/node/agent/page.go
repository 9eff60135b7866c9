package agent

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// page is a page of the log on its way into the store.
type page struct {
	start, end store.Cursor
	// left is how far the head was beyond it. complete is control's Settled.
	left     uint64
	complete bool
	items    []*item
	tenants  map[string]bool
	// settled is closed once nothing more will be done with it.
	settled chan struct{}
}

// newPage keeps, of each tenant's entries, the last that is to be served and the
// last that is to be prepared.
func newPage(feed *wire.Feed, start store.Cursor, history int) *page {
	p := &page{
		start: start, end: store.Cursor{Log: feed.Log, Seq: feed.Next, Stage: start.Stage},
		left: feed.Head - min(feed.Next, feed.Head), complete: feed.Settled,
		tenants: make(map[string]bool, len(feed.Entries)), settled: make(chan struct{}),
	}
	from, serving, preparing := newSource(feed, history), map[string]*item{}, map[string]*item{}
	for _, entry := range feed.Entries {
		it := &item{Entry: entry, source: from, at: entry.Seq, page: &p.start}
		it.fillFrom(preparing[it.Name])
		it.fillFrom(serving[it.Name])
		if it.Prepare {
			preparing[it.Name] = it
		} else {
			serving[it.Name] = it
			if early := preparing[it.Name]; early != nil && (early.Release == it.Release || it.Deletes()) {
				delete(preparing, it.Name)
			}
		}
		p.items, p.tenants[it.Name] = append(p.items, it), true
	}
	p.items = slices.DeleteFunc(p.items, func(it *item) bool { return serving[it.Name] != it && preparing[it.Name] != it })
	return p
}

// fillFrom makes a brief item whole, if an earlier one has its release.
func (it *item) fillFrom(earlier *item) {
	if it.Brief && earlier != nil && earlier.Release == it.Release && len(earlier.Tenant) > 0 {
		it.Brief, it.Tenant, it.Template, it.Managed, it.Restricted = false, earlier.Tenant, earlier.Template, earlier.Managed, earlier.Restricted
		it.Life, it.Lineage = earlier.Life, earlier.Lineage
		it.Withheld, it.Awaiting, it.Yields = earlier.Withheld, earlier.Awaiting, slices.Concat(it.Yields, earlier.Withheld)
	}
}

// cookPage cooks a page, which may overlap the settling of the last where they
// share no tenant. It looks up what was brief and is missing.
func (a *agent) cookPage(ctx context.Context, p, last *page) (err error) {
	if last != nil && slices.ContainsFunc(p.items, func(it *item) bool { return last.tenants[it.Name] }) {
		<-last.settled
	}
	defer func() {
		if err != nil {
			discard(p.items)
		}
	}()
	if err := a.cook(ctx, p.items); err != nil {
		return err
	}
	var missing []string
	var history int
	for _, it := range p.items {
		if it.missing && !it.Prepare {
			missing, history = append(missing, it.Name), it.history
		}
	}
	var found []*item
	for names := range slices.Chunk(missing, wire.MaxLookups) {
		// A tenant with no entry is deleted further on in the log.
		_, items, err := a.ask(ctx, wire.Lookup{Names: names}, history, pageTimeout)
		if err != nil {
			return err
		}
		for _, it := range items {
			if slices.Contains(names, it.Name) {
				it.page, found = &p.start, append(found, it)
			}
		}
	}
	p.items = append(p.items, found...)
	return a.cook(ctx, found)
}
