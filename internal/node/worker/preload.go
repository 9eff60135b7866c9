package worker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/shard"
)

const (
	// A new worker preloads up to maxPreloaded tenants, once the connections that
	// waited for it have had preloadAfter.
	maxPreloaded = 2048
	preloadAfter = 100 * time.Millisecond
	// Loads that no request waits for take turns of backgroundTurn, and then leave
	// the worker to its requests for backgroundRest.
	backgroundTurn = 500 * time.Microsecond
	backgroundRest = 2 * time.Millisecond
)

// preload loads the tenants that recent traffic predicts or, in a cell, its own.
func (d *directory) preload(seed []byte, shardSize int) {
	time.Sleep(preloadAfter)
	crashed := d.crashedPredecessor()
	names := d.servedBefore(crashed)
	switch {
	case crashed != 0:
	case d.isCell():
		rulings, _ := d.rulings.Latest()
		names = slices.AppendSeq(names, maps.Keys(*rulings))
	default:
		var recent []string
		d.store.ReadRecord(store.RecentTenants, &recent)
		for _, name := range recent {
			if store.ValidName(name) && slices.Contains(shard.Pick(seed, name, len(d.board.Workers), shardSize), d.index) {
				names = append(names, name)
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !d.seated(name) || d.leftToSuccessor(name) })
	d.inBackground(names[:min(len(names), maxPreloaded)])
}

// crashedPredecessor returns the process that last had this index if it crashed, or zero.
func (d *directory) crashedPredecessor() (pid int) {
	for _, exit := range d.board.Vitals.Exits.After(0) {
		if exit.Worker != d.index {
			continue
		}
		if pid = 0; exit.Crashed {
			pid = exit.PID
		}
	}
	return pid
}

// servedBefore returns the tenants that have had requests at this index, latest
// first. After a crash, only the requests of the process that crashed count: a tenant
// that kills workers is then loaded once more, not for ever, unless it is asked for.
func (d *directory) servedBefore(crashed int) []string {
	vitals, last := &d.board.Vitals, map[string]board.Time{}
	for _, id := range vitals.Pulses() {
		if r, ok := vitals.Read(id); ok && r.Worker == d.index && r.Requests > 0 && (crashed == 0 || r.PID == crashed) {
			name := r.Tenant.String()
			last[name] = max(last[name], r.Last)
		}
	}
	return slices.SortedFunc(maps.Keys(last), func(a, b string) int { return cmp.Compare(last[b], last[a]) })
}

// inBackground brings tenants up to date, with a fifth of the worker's time at most.
func (d *directory) inBackground(names []string) {
	began := time.Now()
	for _, name := range names {
		if d.refresh(name); time.Since(began) > backgroundTurn {
			time.Sleep(backgroundRest)
			began = time.Now()
		}
	}
}

// refresh loads a tenant that no request waits for, or forgets one that has been
// removed or is served elsewhere. It evicts no tenant to make room for a new one.
func (d *directory) refresh(name string) {
	d.mu.Lock()
	old, _ := d.loaded.Peek(name)
	seated := d.seated(name)
	skip := seated && old.current() && !old.missing || old == nil && (!seated || d.weight > loadedLimit/2) || d.claim(name) != nil
	d.mu.Unlock()
	if skip {
		return
	}
	examine.NewLabel(name, false).Wear()
	defer examine.Unlabel()
	if !seated {
		d.replace(name, old, nil)
		return
	}
	next, err := d.load(name, old)
	if next.missing {
		next = nil
	} else {
		d.complain(next, err)
	}
	d.replace(name, old, next)
}
