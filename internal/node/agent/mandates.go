package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// noMandates is the tag with which a node that has none asks for them.
const noMandates = "none"

// docket holds the operator's mandates, and knows which have yet to take effect.
type docket struct {
	mu sync.Mutex
	savedMandates
	// unmet has the tenants whose mandates the rulings have never shown. One that has
	// been shown stays met: a tenant that is released may be convicted again at once.
	unmet map[string]bool
	// unsaved says that the disk has older ones.
	unsaved bool
}

type savedMandates struct {
	wire.MandateSet
	Taken time.Time `json:"taken"`
}

// resumeMandates gives the guard those on the disk, unless an earlier agent has left its own.
func (a *agent) resumeMandates() {
	var saved savedMandates
	a.store.ReadRecord(store.Mandates, &saved)
	if time.Since(saved.Taken) > wire.ReleaseLasts {
		maps.DeleteFunc(saved.Items, func(_ string, m wire.Mandate) bool { return !m.Hold })
	}
	saved.Tag = noMandates // the board may differ from the disk, so control is to send them again
	a.docket.mu.Lock()
	defer a.docket.mu.Unlock()
	if a.docket.replace(saved); a.Board.Mandates.Version() == 0 {
		a.showMandates()
	}
}

func (d *docket) replace(next savedMandates) {
	unmet := map[string]bool{}
	for tenant, m := range next.Items {
		if d.unmet[tenant] || d.Items[tenant].ID != m.ID {
			unmet[tenant] = true
		}
	}
	d.savedMandates, d.unmet = next, unmet
}

func (d *docket) tag() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Tag
}

// takeMandates takes those of a page of the feed, which has none while they stay the same.
func (a *agent) takeMandates(set *wire.MandateSet) {
	d := &a.docket
	d.mu.Lock()
	defer d.mu.Unlock()
	failed := d.unsaved
	if set != nil {
		d.unsaved = d.unsaved || !maps.Equal(set.Items, d.Items)
		d.replace(savedMandates{MandateSet: *set, Taken: time.Now()})
		var shown wire.Mandates
		if a.Board.Mandates.Read(&shown); !maps.Equal(shown, set.Items) {
			a.showMandates()
		}
		if set.Latest != 0 {
			a.announce()
		}
	}
	if !d.unsaved {
		return
	}
	err := a.store.SaveMandates(d.savedMandates)
	if d.unsaved = err != nil; d.unsaved && !failed {
		a.Logger.Error("cannot save the operator's quarantines, so a restart while control is down would lose them", "error", err)
	}
}

// showMandates writes the bulletin, with reasons as long as it has room for.
func (a *agent) showMandates() {
	shown := wire.Mandates{}
	maps.Copy(shown, a.docket.Items)
	for limit := wire.MaxReason; !a.Board.Mandates.Write(shown) && limit > 0; limit /= 2 {
		for tenant, m := range shown {
			m.Reason = strings.ToValidUTF8(m.Reason[:min(len(m.Reason), limit/2)], "")
			shown[tenant] = m
		}
	}
}

// reviewMandates notes which have taken effect. It returns the rest, and whether any has.
func (a *agent) reviewMandates() (latest uint64, unmet []string, news bool) {
	d := &a.docket
	d.mu.Lock()
	defer d.mu.Unlock()
	before := len(d.unmet)
	if before == 0 {
		return d.Latest, nil, false
	}
	var rulings wire.Rulings
	a.Board.Rulings.Read(&rulings)
	maps.DeleteFunc(d.unmet, func(tenant string, _ bool) bool {
		confined := rulings[tenant].State == wire.Quarantined
		if d.Items[tenant].Hold {
			return confined
		}
		return !confined && (!store.ValidName(tenant) || a.store.Quarantined(tenant) == "")
	})
	return d.Latest, slices.Sorted(maps.Keys(d.unmet)), len(d.unmet) < before
}

// watchRulings has a mandate reported as soon as it takes effect.
func (a *agent) watchRulings(ctx context.Context) {
	watch(ctx, &a.Board.Rulings, func() {
		if _, _, news := a.reviewMandates(); news {
			a.announce()
		}
	})
}
