package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
)

// straysNamed is how many strays are named in a warning or a report.
const straysNamed = 10

// strays are the tenants in the store that control has not named since the log was
// last read from its start. They stay: a lost database must not empty the node.
type strays struct {
	names map[string]bool
	// unsure lasts until the replay has reached the head of a settled log.
	unsure  bool
	unsaved bool
	// first holds the first names in order, and is nil when they must be found again.
	first []string
}

func (s *strays) remove(name string) {
	if s.names[name] {
		delete(s.names, name)
		if s.unsaved = true; slices.Contains(s.first, name) {
			s.first = nil
		}
	}
}

func (s *strays) summary() (count int, first []string) {
	if s.unsure {
		return 0, nil
	}
	if s.first == nil {
		for name := range s.names {
			if place, _ := slices.BinarySearch(s.first, name); place < straysNamed {
				s.first = slices.Insert(s.first[:min(len(s.first), straysNamed-1)], place, name)
			}
		}
	}
	return len(s.names), slices.Clone(s.first)
}

func (l *ledger) isStray(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.strays.names[name]
}

// begin starts a history at a position, and forgets all of the last.
func (l *ledger) begin(position store.Cursor, unknown strays) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.allHolds() {
		l.removeHold(h)
	}
	clear(l.tenants)
	clear(l.hosts)
	l.history++
	l.position, l.reported, l.safe, l.failures, l.strays = position, position, position, nil, unknown
}

// resume takes up where the last agent left off, or from the start where its cursor is of no use.
func (a *agent) resume() {
	cursor, reach := a.store.Cursor(), a.store.Reach()
	a.bookmark.saved, a.bookmark.reach = cursor, reach
	a.Board.Demand.SetFilling(a.store.Filling())
	a.resumeRole(cursor)
	// A store that has lost its tenants starts again, whatever its cursor says.
	if a.store.Empty() {
		a.rewind(nil)
		return
	}
	a.ledger.begin(cursor, strays{names: a.store.Listed(store.Strays)})
}

// prove returns errReplay unless control has the history of all that the store holds.
// The cursor alone can be in a restored copy when what was committed after it is not.
func (f *follower) prove(ctx context.Context) error {
	position, _ := f.ledger.where()
	reach := f.bookmark.reached()
	switch {
	case position.Log == "" && f.ledger.replaying():
		f.whole = true
		return nil
	case position.Log == "", position.Stage != f.course():
		return errReplay
	case reach == position, reach.Log == position.Log && reach.Seq < position.Seq && reach.Stage == position.Stage:
		return nil
	case reach.Log == "", reach.Stage != f.course():
		return errReplay
	}
	feed, err := f.readLog(ctx, reach, 0, true)
	if err == nil && feed.Replay {
		return errReplay
	}
	return err
}

func (l *ledger) replaying() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.strays.unsure
}

// replay has the log read from its start.
func (a *agent) replay() error {
	a.fitness.fallBehind()
	if err := a.store.Tidy(); err != nil {
		return err
	}
	a.writing.Lock()
	defer a.writing.Unlock()
	tenants, err := a.store.Tenants()
	if err == nil {
		a.rewind(tenants)
	}
	return err
}

func (a *agent) rewind(tenants map[string]bool) {
	a.bookmark.mu.Lock()
	defer a.bookmark.mu.Unlock()
	a.bookmark.void, a.bookmark.reach = true, store.Cursor{}
	a.prepared.dropBefore(time.Now())
	a.ledger.begin(store.Cursor{Stage: a.course()}, strays{names: tenants, unsure: true, unsaved: true})
}

// finishReplay is called at the head of a settled log. It warns if a replay has
// ended there without naming every tenant in the store.
func (a *agent) finishReplay() {
	l := a.ledger
	l.mu.Lock()
	ended := l.strays.unsure
	l.strays.unsure = false
	count, first := l.strays.summary()
	l.mu.Unlock()
	if ended && count > 0 {
		a.Logger.Warn("the node serves tenants that control does not know; apply each again, or remove it with `bulkhead delete NAME`",
			"count", count, "first", first)
		a.announce()
	}
	a.bookmark.complete.Store(true)
}

// toSave returns the position from which another agent could go on, and the strays
// if they have changed. A replay that may yet find strays is begun again after a
// crash, so that they are told: until it ends, there is nothing to save.
func (l *ledger) toSave() (position store.Cursor, names []string, changed, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strays.unsure && len(l.strays.names) > 0 {
		return position, nil, false, false
	}
	if changed, l.strays.unsaved = l.strays.unsaved, false; changed {
		names = slices.Collect(maps.Keys(l.strays.names))
	}
	return l.safe, names, changed, true
}

func (l *ledger) saveStraysAgain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strays.unsaved = true
}
