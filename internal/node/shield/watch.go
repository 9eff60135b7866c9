package shield

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// surveyEvery is how often every tenant in use is looked at.
	surveyEvery = time.Second
	// usedEvery is how often control hears that a tenant is still in use.
	usedEvery = 30 * time.Second
	// The node's list for preloading has up to maxRecent tenants, and is saved every
	// usedEvery, or after newRecentAfter if a tenant has come into use.
	maxRecent      = 8192
	newRecentAfter = 2 * time.Second
	// soaksAtOnce bounds the releases that one survey looks up in the store.
	soaksAtOnce = 1024
)

// watch is a tenant that has a pulse on the board, and lasts as long as one does.
type watch struct {
	name   string
	pulses []board.PulseID
	// release is the one last loaded, at the time loaded. It has been since since.
	release       board.ReleaseKey
	loaded, since board.Time
	// first is the time of that release's first request, and last of the tenant's latest.
	first, last board.Time
	// soaked says that the release's soak is over, or is of no more interest.
	soaked bool
	// used is when the tenant was last put down for control as used, and listed says
	// that it has been for preloading.
	used   board.Time
	listed bool
}

// slot is what the shield last saw in one of the board's.
type slot struct {
	id    board.PulseID
	watch *watch
}

// discover takes in the pulses that are new.
func (s *Shield) discover() (failures []wire.Failure) {
	var fresh []board.Reading
	for index, id := range s.vitals.Pulses() {
		if index >= len(s.slots) {
			s.slots = append(s.slots, make([]slot, index+1-len(s.slots))...)
		}
		old := s.slots[index]
		if old.id == id {
			continue
		}
		r, ok := s.vitals.Read(id)
		if !ok {
			continue
		}
		name := r.Tenant.String()
		w := s.watched[name]
		if w == nil {
			w = &watch{name: name}
			s.watched[name] = w
		}
		w.pulses, s.slots[index], fresh = append(w.pulses, id), slot{id, w}, append(fresh, r)
		if old.watch != nil {
			s.forget(old)
		}
	}
	slices.SortFunc(fresh, func(a, b board.Reading) int { return cmp.Compare(a.Loaded, b.Loaded) })
	for _, r := range fresh {
		w := s.watched[r.Tenant.String()]
		if w == nil || r.Loaded < w.loaded {
			continue
		}
		if w.loaded != 0 && r.Release != w.release {
			s.trials[w] = nil
		}
		if w.loaded == 0 || r.Release != w.release {
			w.release, w.since, w.first, w.soaked = r.Release, r.Loaded, 0, false
		}
		if w.loaded = r.Loaded; r.Unloadable {
			if standing, ok := s.standing(releaseOf{w.name, r.Release}); ok && !standing.Good {
				failures = append(failures, wire.Failure{TenantRelease: nameOf(standing.Image), Kind: wire.FailedCrashing, Reason: "a worker could not load it"})
			}
		}
	}
	return failures
}

func (s *Shield) forget(old slot) {
	w := old.watch
	if w.pulses = slices.DeleteFunc(w.pulses, func(id board.PulseID) bool { return id == old.id }); len(w.pulses) == 0 {
		delete(s.watched, w.name)
		delete(s.trials, w)
	}
}

// readings yields the pulses of a tenant, which may be nil.
func (s *Shield) readings(w *watch) iter.Seq[board.Reading] {
	return func(yield func(board.Reading) bool) {
		if w == nil {
			return
		}
		for _, id := range w.pulses {
			if r, ok := s.vitals.Read(id); ok && !yield(r) {
				return
			}
		}
	}
}

// survey finds the tenants that have been used, and the releases that have soaked.
func (s *Shield) survey(now board.Time) {
	if s.surveys++; s.surveys%5 == 1 {
		node.OutOfMemory(s.child.Board) // so that an old kill is not taken for a new one
	}
	soak, asked := time.Duration(s.soak.Load()), 0
	for _, w := range s.watched {
		var latest board.Reading
		for r := range s.readings(w) {
			if w.last = max(w.last, r.Last); r.Release != w.release || r.Loaded < w.since || r.First == 0 {
				continue
			}
			if w.first == 0 || r.First < w.first {
				w.first = r.First
			}
			if r.Requests > r.Errors {
				latest = r
			}
		}
		if w.last > w.used && (w.used == 0 || now.Sub(w.used) >= usedEvery) {
			s.use(w, now)
		}
		if !w.soaked && latest.ID != 0 && now.Sub(w.first) >= soak && asked < soaksAtOnce {
			asked++
			s.endSoak(w)
		}
	}
	s.courses.prune(now, func(tenant string) bool { _, open := s.trials[s.watched[tenant]]; return open })
	if now >= s.recentDue {
		s.saveRecent(now)
	}
}

// use lists a tenant for control and for preloading.
func (s *Shield) use(w *watch, now board.Time) {
	due := now + board.Time(usedEvery)
	if !w.listed {
		w.listed, due = true, s.recentSaved+board.Time(newRecentAfter)
	}
	if s.recentDue = min(s.recentDue, due); s.ledger.use(w.name) {
		w.used = max(now, w.last)
	}
}

// endSoak makes a release the last known good one, unless it is under suspicion or
// has only lately begun to roll.
func (s *Shield) endSoak(w *watch) {
	release := releaseOf{w.name, w.release}
	suspected := slices.ContainsFunc(s.crashes.held, func(a *accused) bool { return a.tenant == w.name })
	t := s.trials[w]
	rolling := t != nil && t.until == never && board.Now().Sub(w.since) < unknownBakes*time.Duration(s.bake.Load())
	if suspected || rolling || t != nil && t.doubt != "" || s.ledger.convicted(release) {
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if standing, ok := s.standing(release); ok && !standing.Good && s.store.Quarantined(w.name) == "" {
		if s.store.MarkGood(w.name) != nil {
			return // tried again with the next survey
		}
		s.ledger.soak(nameOf(standing.Image))
	}
	w.soaked = true
	delete(s.trials, w)
	delete(s.crashes.cases, release)
}

// saveRecent puts the tenants in use ahead of those that the list already has.
func (s *Shield) saveRecent(now board.Time) {
	var used []*watch
	for _, w := range s.watched {
		if w.last != 0 {
			used = append(used, w)
		}
	}
	slices.SortFunc(used, func(a, b *watch) int { return cmp.Compare(b.last, a.last) })
	var names, before []string
	for _, w := range used[:min(len(used), maxRecent)] {
		names = append(names, w.name)
	}
	s.store.ReadRecord(store.RecentTenants, &before)
	for _, name := range before {
		if w := s.watched[name]; len(names) < maxRecent && (w == nil || w.last == 0) {
			names = append(names, name)
		}
	}
	_ = s.store.SaveRecord(store.RecentTenants, names) // it is only a hint
	s.recentSaved, s.recentDue = now, never
}
