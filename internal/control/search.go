package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/finder"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// searchTime is how long a page of a search may read: about three times what 100,000 tenants take.
const searchTime = 150 * time.Millisecond

// Search is List for the documents whose name, or one of whose domains, holds a text. A
// page may be short and still have a Next. A tenant's token searches its own tenant alone.
func (s *Service) Search(ctx context.Context, kind wire.Kind, text, after string, limit int) (page wire.TenantPage, err error) {
	if len(text) > wire.MaxSearchBytes {
		return page, refuse(Invalid, "query.q", "the text has %d bytes; search for a name or a domain, in up to %d", len(text), wire.MaxSearchBytes)
	}
	if own := ActorOf(ctx).Tenant; own != "" {
		page, err = s.ListOne(ctx, own, after)
		page.Items = slices.DeleteFunc(page.Items, func(item wire.TenantSummary) bool { return !finder.Matches(text, &item) })
		return page, err
	}
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page, err = finder.Page(tx, finder.Query{Kind: kind, Text: text, After: after, Limit: pageSize(limit), Until: time.Now().Add(searchTime)})
		return err
	})
	if errors.Is(err, finder.ErrPlace) {
		return page, refuse(Invalid, "query.after", "%v", err)
	}
	return page, err
}
