package follow

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxDoublings bounds how far the pause between looks at an orphan grows. Under
// a missing path, orphans may wait for ever.
const maxDoublings = 5

// orphan is a name that no file gives any more, on its way to being deleted.
type orphan struct {
	name   id
	source string
	since  time.Time
	// rescan is the one that must end first, since it may find the name elsewhere.
	rescan int
	// foreign is set by the reading goroutine if control's document of this name
	// did not come from the files. It is not the follower's to delete.
	foreign bool
	// reprieves counts the times that it could not be judged.
	reprieves int
	// doubtful says that the last was such a time, and consented that the operator
	// has confirmed the mass removal that it is part of.
	doubtful, consented bool
	// reported says that control's refusal to delete it has been printed.
	reported bool
}

func (f *follower) abandon(name id, source string) {
	f.abandonedAt = time.Now()
	o := &orphan{name: name, source: source, since: f.abandonedAt, rescan: f.deafUntil}
	put(&f.orphans, name, o)
	f.expiry.postpone(o, time.Now().Add(f.grace))
}

// inherit runs once, after the first walk. It gives each document of an earlier
// run to its file, or makes it an orphan. It reports whether it ran.
func (f *follower) inherit(ctx context.Context) bool {
	if f.inherited {
		return false
	}
	f.inherited = f.persist(ctx, func() error {
		return f.Control.Sourced(ctx, func(ref wire.Ref, source string) error {
			name := idOf(ref)
			if t := f.find(source); t != nil && f.holders[name] == nil {
				f.hold(t, name)
			} else if _, _, inside := f.rootOf(source); inside && t == nil {
				f.abandon(name, source)
			}
			return nil
		})
	})
	return true
}

// removeOrphans starts a batch for the orphans whose grace is over, and reports
// whether any was due. It runs only while every known change has been applied.
func (f *follower) removeOrphans(ctx context.Context) bool {
	if !f.expiry.pending(f) {
		return false
	}
	b := &batch{lane: &f.bulk}
	gone := map[string]bool{}
	for _, o := range f.expiry.take() {
		if f.orphans[o.name] == o && f.condemn(o, gone) {
			b.doomed = append(b.doomed, o)
		}
	}
	if b.doomed = f.detain(b.doomed); len(b.doomed) == 0 {
		return true
	}
	// Tenants sort after templates, and must go before them.
	slices.SortFunc(b.doomed, func(x, y *orphan) int { return strings.Compare(string(y.name), string(x.name)) })
	waiting := f.waitingFiles()
	for _, t := range takeFirst(&waiting) {
		b.jobs = append(b.jobs, job{file: t, path: t.path()})
	}
	f.startBatch(ctx, b)
	return true
}

// condemn reports whether an orphan is to be deleted now. If not, the orphan
// returns to its file or is looked at again later. gone remembers sources.
func (f *follower) condemn(o *orphan, gone map[string]bool) bool {
	t := f.find(o.source)
	if trouble := f.troubles[t]; trouble != nil && trouble.unsound {
		f.hold(t, o.name)
		return false
	}
	if _, known := gone[o.source]; !known {
		gone[o.source] = t == nil && f.removed(o.source) && !f.vacant(o.source)
	}
	certain := gone[o.source] || t != nil && t.stamp != 0
	contested := slices.ContainsFunc(f.rivals[o.name], func(rival *file) bool { return f.dirty.has(rival.entry) })
	if o.doubtful = !certain; certain && !contested && f.rescanned >= o.rescan {
		return true
	}
	f.expiry.postpone(o, time.Now().Add(f.grace<<min(o.reprieves, maxDoublings)))
	o.reprieves++
	return false
}

// removed reports whether a file is known not to exist: the nearest of its
// ancestors that does exist is within its root, and can be listed.
func (f *follower) removed(source string) bool {
	_, names, _ := f.rootOf(source)
	path := source
	for range names {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		path = filepath.Dir(path)
		if listing, err := os.Open(path); err == nil {
			return listing.Close() == nil
		}
	}
	return false
}

// confirmSourced marks the doomed that control does not have from the files: a
// file can hold a name whose document it never wrote. It runs beside the follower.
func (f *follower) confirmSourced(ctx context.Context, b *batch) {
	if len(b.doomed) == 0 {
		return
	}
	doomed := make(map[id]*orphan, len(b.doomed))
	for _, o := range b.doomed {
		o.foreign, doomed[o.name] = true, o
	}
	f.persist(ctx, func() error {
		return f.Control.Sourced(ctx, func(ref wire.Ref, source string) error {
			if o := doomed[idOf(ref)]; o != nil {
				_, _, inside := f.rootOf(source)
				o.foreign = !inside
			}
			return nil
		})
	})
}

// stillOrphan reports whether a doomed orphan is to be deleted after all.
func (f *follower) stillOrphan(o *orphan) bool {
	if f.orphans[o.name] != o {
		return false
	}
	if o.foreign {
		f.forget(o)
	}
	return !o.foreign
}

// buried takes control's answer to a delete. A template in use is tried again.
func (f *follower) buried(o *orphan, result wire.Result) {
	if result.Outcome != wire.Refused {
		f.forget(o)
		return
	}
	f.expiry.postpone(o, time.Now().Add(f.retry))
	if !o.reported {
		o.reported = true
		for _, problem := range result.Problems {
			f.print(o.source + ": " + problem.Message)
		}
	}
}

func (f *follower) forget(o *orphan) {
	delete(f.rivals, o.name)
	if delete(f.orphans, o.name); len(f.orphans) == 0 {
		f.orphans = nil
	}
}
