package follow

import (
	"iter"
	"slices"
	"time"
)

const (
	// slice is how long a survey runs before other work has a turn.
	slice = 2 * time.Millisecond
	// rescanRest is the pause after a slice of the rescan, as a multiple of the
	// slice's length: the rescan takes a fiftieth of a core at most.
	rescanRest = 49
)

// surveys schedules walks, which run at full speed when something is known to
// have changed, and the rescan, which crawls over everything again and again.
type surveys struct {
	walks            map[entry]bool
	walking, crawler *coroutine
	rescanAt         time.Time
	// rescans counts those that have begun, and rescanned those that have ended.
	rescans, rescanned int
	// deafUntil is the rescan that must end before the tree can be trusted to be
	// complete. It is ahead of rescanned while notifications are being missed.
	deafUntil int
}

// coroutine is a survey that runs a slice at a time, on the follower's turn.
type coroutine struct {
	survey
	resume func() (struct{}, bool)
	stop   func()
}

func (f *follower) startSurvey(entries []entry, slow bool) *coroutine {
	c := &coroutine{survey: survey{follower: f, slow: slow}}
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		start, wanted := time.Now(), true
		c.pause = func() bool {
			if wanted && time.Since(start) >= slice {
				wanted = yield(struct{}{})
				start = time.Now()
			}
			return wanted
		}
		for _, e := range entries {
			c.visit(e)
		}
	})
	return c
}

func (f *follower) stopSurveys() {
	for _, c := range []*coroutine{f.walking, f.crawler} {
		if c != nil {
			c.stop()
		}
	}
}

func (f *follower) queueWalk(e entry) { put(&f.walks, e, true) }

func (f *follower) walkRoots() {
	for _, root := range f.roots {
		f.queueWalk(root)
	}
}

// walkSome runs a slice of the walks, and reports whether there were any.
func (f *follower) walkSome() bool {
	if f.walking == nil {
		if len(f.walks) == 0 {
			return false
		}
		f.dropMovedFolders()
		var entries []entry
		for e := range f.walks {
			entries = append(entries, e)
		}
		f.walks, f.walking = nil, f.startSurvey(entries, false)
	}
	if _, more := f.walking.resume(); !more {
		// A moved folder that was entered before its old name was dropped shared
		// that name's watch, and lost it.
		for _, dir := range f.walking.entered {
			if !dir.dropped {
				f.watcher.add(dir.physical)
			}
		}
		f.enqueue(f.walking.found)
		f.walking = nil
	}
	return true
}

// dropMovedFolders forgets the folders that are gone, though their notifications are not
// yet due. A moved one shares a watch with its new name, and to drop it after the walk
// that enters the new name would end the watch for both.
func (f *follower) dropMovedFolders() {
	for e := range f.dirty.due {
		if e.root() || e.parent.folders[e.name] == nil {
			continue
		}
		if info := stat(e.path()); info == nil || !info.IsDir() {
			(&survey{follower: f}).visit(e)
		}
	}
}

// rescanSome runs a slice of the rescan, and reports whether one was due.
func (f *follower) rescanSome() bool {
	if !f.reached(f.rescanAt) {
		return false
	}
	if f.crawler == nil {
		f.rescans++
		f.crawler = f.startSurvey(slices.Clone(f.roots), true)
	}
	start := time.Now()
	_, more := f.crawler.resume()
	// A slice that ran long was waiting for a disk or for a core, not working.
	rest := rescanRest * min(time.Since(start), 2*slice)
	if !more {
		f.crawler, f.rescanned, rest = nil, f.rescans, f.rescan
	}
	f.rescanAt = time.Now().Add(rest)
	return true
}

// missedChange records that the rescan found what no notification announced. A
// tenant may then have moved to a file that only the next rescan will reach.
func (f *follower) missedChange() { f.deafUntil = f.rescans + 1 }
