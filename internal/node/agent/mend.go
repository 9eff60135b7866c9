package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The agent mends up to mendAtOnce tenants every mendSpacing.
	mendAtOnce  = 128
	mendSpacing = 20 * time.Millisecond
	// mendRetry is how often it asks control for the tenants that have stand-ins.
	mendRetry = 500 * time.Millisecond
)

// mender replaces the images that workers could not load.
type mender struct {
	*agent
	// standIns are served from their previous images, where they have them, until
	// control has been heard.
	standIns map[string]bool
}

func (a *agent) keepMending(ctx context.Context) {
	m := &mender{agent: a, standIns: a.store.Listed(store.StandIns)}
	for ctx.Err() == nil {
		patience := idlePatience
		if len(m.standIns) > 0 {
			patience = mendRetry
		}
		// An image that is sound and will not load is the shield's business.
		names := slices.DeleteFunc(a.Board.Demand.Tenants.Take(ctx, mendAtOnce, patience), func(name string) bool {
			return !store.ValidName(name) || !a.damaged(name)
		})
		if len(names) > 0 || len(m.standIns) > 0 {
			m.mend(ctx, names)
		}
		pace.Sleep(ctx, mendSpacing)
	}
}

// mend fetches damaged tenants, and some that have stand-ins. Whatever fails is
// tried again when a worker next fails to load.
func (m *mender) mend(ctx context.Context, damaged []string) {
	names := slices.Clone(damaged)
	for name := range m.standIns {
		if len(names) < 2*mendAtOnce && !slices.Contains(damaged, name) {
			names = append(names, name)
		}
	}
	items, err := m.fetchOutOfTurn(ctx, wire.Lookup{Names: names}, urgentTimeout, func(*item) {})
	if ctx.Err() != nil || errors.Is(err, errOutdated) {
		return
	}
	if err == nil {
		m.conclude(names, items)
	}
	var helpless []string
	for _, name := range damaged {
		// One that control lacks and that has no file has been deleted, unless it is a stray.
		known := slices.ContainsFunc(items, func(it *item) bool { return it.Name == name })
		if m.damaged(name) && (err != nil || known || m.store.Holds(name) || m.ledger.isStray(name)) {
			if helpless = append(helpless, name); err != nil && m.store.Holds(name) {
				m.standIns[name] = true
			}
		}
	}
	if err := m.standIn(ctx, helpless); err != nil && ctx.Err() == nil {
		m.Logger.Error("cannot replace damaged images", "count", len(helpless), "first", helpless[0], "error", err)
		pace.Sleep(ctx, mendRetry)
	}
}

// conclude takes control's answer about names, after which none needs a stand-in.
func (m *mender) conclude(names []string, items []*item) {
	var mended []string
	before := len(m.standIns)
	for _, it := range items {
		if it.failure == nil && it.later == nil && !it.present {
			mended = append(mended, it.Name)
		}
	}
	if len(mended) > 0 {
		m.Logger.Warn("replaced damaged or missing images", "count", len(mended), "first", mended[0])
	}
	if m.store.Sync() != nil {
		return
	}
	for _, name := range names {
		if !slices.ContainsFunc(items, func(it *item) bool { return it.Name == name && it.hold != nil }) {
			delete(m.standIns, name)
		}
	}
	if len(m.standIns) < before {
		_ = m.saveStandIns() // a name that stays costs the next agent one lookup
	}
}

func (m *mender) saveStandIns() error {
	return m.store.SaveList(store.StandIns, slices.Collect(maps.Keys(m.standIns)))
}

// standIn serves tenants from their previous images, where they have them.
func (m *mender) standIn(ctx context.Context, names []string) error {
	_, history := m.ledger.where()
	var items []*item
	for _, name := range names {
		data := m.store.Previous(name)
		img, err := image.Open(data)
		if err != nil {
			continue
		}
		// It takes back no host that another tenant has taken since.
		entry := wire.Entry{Name: name, Version: img.Version(), Release: string(img.Release()), Yields: img.Hosts()}
		items = append(items, &item{Entry: entry, source: &source{history: history}, standIn: true, image: data})
		m.standIns[name] = true
	}
	if len(items) == 0 {
		return nil
	}
	// First, so that no crash leaves an old version serving for good.
	if err := m.saveStandIns(); err != nil {
		return err
	}
	if err := m.take(ctx, items); err != nil {
		return err
	}
	m.Logger.Warn("images are damaged and control has not replaced them; their tenants' previous versions serve meanwhile",
		"count", len(items), "first", items[0].Name)
	return m.store.Sync()
}
