package follow

import (
	"path/filepath"
	"slices"
	"time"
)

// searchRest is the pause after a search of every file's keys, as a multiple of
// the time that it took. A busy folder that holds a certificate costs no more.
const searchRest = 30

// changes holds what may have changed, until it has been left alone for a while.
type changes struct {
	dirty   deadlines[entry]
	touched deadlines[key]
	// searchAt is the earliest time for the next search.
	searchAt time.Time
}

// deadlines gives each of its members a time. The zero value is empty.
type deadlines[K comparable] struct {
	due map[K]time.Time
	// first is no later than any member's time.
	first time.Time
}

func (d *deadlines[K]) has(member K) bool {
	_, ok := d.due[member]
	return ok
}

// postpone adds a member, or makes its time later.
func (d *deadlines[K]) postpone(member K, due time.Time) {
	if len(d.due) == 0 || due.Before(d.first) {
		d.first = due
	}
	if due.After(d.due[member]) {
		put(&d.due, member, due)
	}
}

// take removes and returns the members whose time has come.
func (d *deadlines[K]) take() (members []K) {
	now := time.Now()
	d.first = time.Time{}
	for member, due := range d.due {
		if !due.After(now) {
			members = append(members, member)
			delete(d.due, member)
		} else if d.first.IsZero() || due.Before(d.first) {
			d.first = due
		}
	}
	if len(d.due) == 0 {
		d.due = nil // A map never gives memory back.
	}
	return members
}

// pending reports whether any member's time has come; if not, f wakes for the first.
func (d *deadlines[K]) pending(f *follower) bool { return len(d.due) > 0 && f.reached(d.first) }

// wake has f wake for the first member, even if its time has come since take.
func (d *deadlines[K]) wake(f *follower) {
	if len(d.due) > 0 && d.first.Before(f.alarm) {
		f.alarm = d.first
	}
}

// reread has a file read again after a delay, whatever its stamp says.
func (f *follower) reread(t *file, delay time.Duration) {
	t.stamp = 0
	f.dirty.postpone(t.entry, time.Now().Add(delay))
}

func (f *follower) collectNotifications() {
	notices, lost := f.watcher.collect()
	if lost {
		f.walkRoots()
	}
	for physical, n := range notices {
		// The long wait lets a certificate and its key arrive one after the other.
		f.touched.postpone(keyOf(physical), n.last.Add(f.rewrite))
		// A folder that is made anew can get the inode of the one that was removed.
		if top := f.physical[physical]; n.removed && top != nil && top.root() {
			top.parent.stock.folder = nil
		}
		name := filepath.Base(physical)
		dir := f.physical[filepath.Dir(physical)]
		if dir == nil || hidden(name) {
			continue
		}
		quiet := f.arrival
		if t := dir.files[name]; t != nil {
			t.stamp = 0
			if n.written {
				quiet = f.rewrite
			}
		}
		f.dirty.postpone(entry{dir, name}, n.last.Add(quiet))
	}
}

// examineDue looks at the entries that have been left alone for long enough.
func (f *follower) examineDue() {
	if len(f.touched.due) > 0 && f.reached(f.searchAt) && f.touched.pending(f) {
		f.search(f.touched.take())
		f.touched.wake(f)
	}
	if !f.dirty.pending(f) {
		return
	}
	s := survey{follower: f}
	for _, e := range f.dirty.take() {
		s.visit(e)
	}
	f.enqueue(s.found)
	f.dirty.wake(f)
}

// search marks as dirty whatever the keys lead to.
func (f *follower) search(keys []key) {
	start := time.Now()
	slices.Sort(keys)
	for _, l := range []*lane{&f.urgent, &f.bulk} {
		for _, b := range l.batches {
			if !b.admitted {
				b.missed = append(b.missed, keys...)
			}
		}
	}
	for _, root := range f.roots {
		root.parent.each(func(dir *folder) {
			for name, trail := range dir.trails {
				if overlap(keys, trail) {
					f.dirty.postpone(entry{dir, name}, start)
				}
			}
			for _, t := range dir.files {
				if overlap(keys, t.keys) {
					t.stamp = 0
					f.dirty.postpone(t.entry, start)
				}
			}
		})
	}
	f.searchAt = time.Now().Add(searchRest * time.Since(start))
}

func overlap(sorted, keys []key) bool {
	return slices.ContainsFunc(keys, func(k key) bool {
		_, found := slices.BinarySearch(sorted, k)
		return found
	})
}
