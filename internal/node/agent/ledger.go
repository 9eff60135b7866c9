package agent

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxNotices is how many notices a report has.
const maxNotices = 10

// ledger is what the agent has done with the log, and what control has yet to hear.
// It is safe for concurrent use, and does no input or output.
type ledger struct {
	mu sync.Mutex
	// history counts replays. Positions of one history mean nothing in another.
	history int
	// position is how far the log has been settled.
	position store.Cursor
	// tenants and hosts hold the position of the latest word on each, for as long
	// as an earlier word may still be on its way.
	tenants, hosts map[string]uint64
	// lookups counts those under way, by the position at which they began.
	lookups map[uint64]int
	holds   map[string][]*hold // by tenant

	failures []wire.Failure
	notices  []string // newest first
	// reported is the position of the last answered report, and safe the one from
	// which another agent could go on.
	reported, safe store.Cursor
	strays         strays
}

func newLedger() *ledger {
	return &ledger{tenants: map[string]uint64{}, hosts: map[string]uint64{}, lookups: map[uint64]int{}, holds: map[string][]*hold{}}
}

func (l *ledger) where() (position store.Cursor, history int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.position, l.history
}

// advance records that all up to position has been settled, and reports whether that is news.
func (l *ledger) advance(position store.Cursor) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	moved := position != l.position
	l.position = position
	l.prune()
	return moved
}

// beginLookup must come before control is asked, and end after the answer is settled.
func (l *ledger) beginLookup() (history int, end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	began := l.position.Seq
	l.lookups[began]++
	return l.history, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.lookups[began]--; l.lookups[began] == 0 {
			delete(l.lookups, began)
		}
	}
}

func (l *ledger) tidy() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.prune()
}

func (l *ledger) prune() {
	floor := l.position.Seq
	for began := range l.lookups {
		floor = min(floor, began)
	}
	for _, h := range l.allHolds() {
		floor = min(floor, h.at)
	}
	passed := func(_ string, at uint64) bool { return at <= floor }
	maps.DeleteFunc(l.tenants, passed)
	maps.DeleteFunc(l.hosts, passed)
}

// current returns the items that no later word on their tenants has overtaken.
func (l *ledger) current(items []*item) (kept []*item, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, it := range items {
		switch {
		case it.history != l.history:
			return nil, errOutdated
		case it.missing:
		case it.hold != nil:
			if !it.hold.over() {
				kept = append(kept, it)
			}
		case it.Prepare, it.standIn, it.at >= l.tenants[it.Name]:
			kept = append(kept, it)
		}
	}
	return kept, nil
}

// claimedSince returns those of an item's hosts on which there is a later word.
func (l *ledger) claimedSince(it *item) (hosts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, host := range it.hosts {
		if l.hosts[host] > it.at {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// record takes items that have been settled, and reports whether any has failed.
func (l *ledger) record(items []*item) (failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, it := range items {
		if it.standIn {
			continue
		}
		if !it.Prepare {
			l.strays.remove(it.Name)
		}
		for _, h := range slices.Clone(l.holds[it.Name]) {
			if h.overtakenBy(it) {
				l.removeHold(h)
			}
		}
		if it.later != nil {
			continue
		}
		// The log may have newer certificates for an image that was taken on trust.
		if !it.Prepare && !it.thrifty {
			l.tenants[it.Name] = max(l.tenants[it.Name], it.at)
		}
		if it.failure != nil {
			l.fail(it)
			failed = true
		} else if !it.Prepare {
			l.claim(it)
		}
	}
	return failed
}

func (l *ledger) claim(it *item) {
	for _, host := range it.hosts {
		if !slices.Contains(it.Yields, host) {
			l.hosts[host] = max(l.hosts[host], it.at)
		}
	}
}

func (l *ledger) fail(it *item) {
	if l.failures = append(l.failures, *it.failure); it.hold != nil {
		it.hold.failure = it.failure
	}
	if it.Prepare || it.failure.Kind != wire.FailedTasting {
		return
	}
	notice := fmt.Sprintf("refused version %d of %s, which it is to serve: %s", it.Version, it.Name, it.failure.Reason)
	l.notices = slices.Insert(slices.DeleteFunc(l.notices, func(old string) bool { return old == notice }), 0, notice)
	l.notices = l.notices[:min(len(l.notices), maxNotices)]
}

func (l *ledger) allHolds() (all []*hold) {
	for _, holds := range l.holds {
		all = append(all, holds...)
	}
	return all
}

func (l *ledger) addHold(h *hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holds[h.Name] = append(l.holds[h.Name], h)
}

func (l *ledger) endHold(h *hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removeHold(h)
}

func (l *ledger) removeHold(h *hold) {
	if h.over() {
		return
	}
	close(h.ended)
	if l.holds[h.Name] = slices.DeleteFunc(l.holds[h.Name], func(other *hold) bool { return other == h }); len(l.holds[h.Name]) == 0 {
		delete(l.holds, h.Name)
	}
}

func (l *ledger) setTrouble(h *hold, trouble string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h.trouble = trouble
}

// countHolds counts the holds, and those of them that are to be served.
func (l *ledger) countHolds() (all, serving int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.allHolds() {
		if all++; !h.prepare {
			serving++
		}
	}
	return all, serving
}
