package follow

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// listChunk is how many names of a folder are listed at a time.
const listChunk = 256

// survey compares a part of the tree with the disk, and brings the tree up to
// date. It reads no file, but finds those that need reading.
type survey struct {
	*follower
	// pause lets other work run, which may change the tree, and reports whether to
	// go on. Without it, the survey does not enter folders but queues walks of them.
	pause func() bool
	// slow marks the rescan: whatever it finds was missed by notifications.
	slow    bool
	found   []*file
	entered []*folder
}

func (s *survey) visit(e entry) {
	if e.parent.dropped {
		return
	}
	path := e.path()
	info, err := os.Lstat(path)
	linked := err == nil && info.Mode()&fs.ModeSymlink != 0
	if !e.root() && errors.Is(err, fs.ErrNotExist) {
		s.vanish(e)
		return
	}
	if linked {
		info, err = os.Stat(path)
	}
	wasFolder, isFolder := e.parent.folders[e.name] != nil, err == nil && info.IsDir()
	if e.root() || linked && (isFolder || wasFolder) {
		put(&e.parent.trails, e.name, (&tracer{watcher: s.watcher}).trace(path))
	}
	switch {
	case err != nil && (e.root() || wasFolder):
		s.complain(e, err)
	case isFolder && !e.root() && tenant.IsDataFolder(path):
		s.vanish(e)
	case isFolder:
		s.dropFile(e)
		s.visitFolder(e)
	case e.root() || tenant.IsTenantFile(e.name):
		s.dropFolder(e)
		s.withdraw(e)
		s.visitFile(e, info)
	default:
		s.vanish(e)
	}
}

// visitFile takes the file's info, which is nil if it could not be had.
func (s *survey) visitFile(e entry, info fs.FileInfo) {
	s.noteFile(e)
	t := e.parent.files[e.name]
	if t == nil {
		t = &file{entry: entry{e.parent, strings.Clone(e.name)}}
		put(&e.parent.files, t.name, t)
	}
	if s.dirty.has(e) || t.stamp != 0 && t.stamp == s.restamp(t, info) {
		return
	}
	if s.slow {
		s.missedChange()
		s.reread(t, s.rewrite)
	} else {
		s.found = append(s.found, t)
	}
}

func (s *survey) restamp(t *file, info fs.FileInfo) stamp {
	now := stamp(0).with(info)
	for path := range t.references.all(t.path()) {
		now = now.with(stat(path))
		if s.pause != nil && !s.pause() {
			break
		}
	}
	return now
}

func (s *survey) visitFolder(e entry) {
	if s.pause == nil {
		s.queueWalk(e)
		return
	}
	listing, err := os.Open(e.path())
	if err != nil {
		s.complain(e, err)
		return
	}
	defer func() { _ = listing.Close() }()
	dir := s.enter(e)
	if dir == nil {
		return
	}
	if e.root() {
		checkStock(e)
	}
	// What is gone is dropped first, which frees the watches of a moved folder.
	s.visitKnown(dir)
	if err := s.visitNew(dir, listing); err != nil {
		s.complain(e, err)
	} else {
		s.withdraw(e)
	}
}

// enter returns the entry's folder, watched. As in tenant.Files, a folder counts
// once, under its own name if it can: enter returns nil for any other way to it.
func (s *survey) enter(e entry) *folder {
	at := (&tracer{watcher: s.watcher}).extend(trail{end: e.parent.physical}, e.relative())
	other := s.physical[at.end]
	if taken := other != nil && other.entry != e; taken || !e.root() && len(at.links) > 0 && s.covers(at.end) {
		if taken {
			other.aliased = true
		}
		s.dropFolder(e)
		return nil
	}
	dir := e.parent.folders[e.name]
	if dir == nil {
		dir = &folder{entry: e, path: e.path()}
		put(&e.parent.folders, e.name, dir)
	}
	if dir.physical != at.end {
		s.unwatch(dir)
		dir.physical = at.end
		put(&s.physical, at.end, dir)
	}
	s.watcher.add(dir.physical)
	s.entered = append(s.entered, dir)
	return dir
}

// relative is the entry's path from its parent's physical path, which a root lacks.
func (e entry) relative() string {
	if e.root() {
		return e.path()
	}
	return e.name
}

func (s *survey) visitKnown(dir *folder) {
	for _, t := range dir.files {
		if !s.pause() || dir.dropped {
			return
		}
		if info := stat(t.path()); info != nil && !info.IsDir() {
			s.visitFile(t.entry, info)
		} else {
			s.visit(t.entry)
		}
	}
	for _, child := range dir.folders {
		if !s.pause() {
			return
		}
		s.visit(child.entry)
	}
}

func (s *survey) visitNew(dir *folder, listing *os.File) error {
	for s.pause() && !dir.dropped {
		items, err := listing.ReadDir(listChunk)
		for _, item := range items {
			e := entry{dir, item.Name()}
			switch {
			case dir.dropped || hidden(e.name) || dir.files[e.name] != nil || dir.folders[e.name] != nil:
			case !item.Type().IsRegular():
				s.visit(e)
			case tenant.IsTenantFile(e.name):
				s.visitFile(e, nil)
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// vanish forgets an entry that is no longer a tenant file or a folder.
func (s *survey) vanish(e entry) {
	if s.slow && !s.dirty.has(e) && (e.parent.files[e.name] != nil || e.parent.folders[e.name] != nil) {
		s.missedChange()
	}
	s.dropFile(e)
	s.dropFolder(e)
	delete(e.parent.trails, e.name)
	s.withdraw(e)
}

func (f *follower) dropFile(e entry) {
	if t := e.parent.files[e.name]; t != nil {
		delete(e.parent.files, e.name)
		f.clearTrouble(t)
		f.release(t, nil)
	}
}

func (f *follower) dropFolder(e entry) {
	top := e.parent.folders[e.name]
	if top == nil {
		return
	}
	delete(e.parent.folders, e.name)
	top.each(func(dir *folder) {
		dir.dropped = true
		f.recount = f.recount || len(dir.complaints) > 0
		f.unwatch(dir)
		for _, t := range dir.files {
			f.dropFile(t.entry)
		}
	})
}

func (f *follower) unwatch(dir *folder) {
	if dir.physical == "" {
		return
	}
	delete(f.physical, dir.physical)
	f.watcher.remove(dir.physical)
	if dir.aliased {
		dir.aliased = false
		f.walkRoots()
	}
}

// complain reports, once, a root or a folder that cannot be read.
func (s *survey) complain(e entry, err error) {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	line := e.path() + ": " + err.Error() + "; its tenants stay as they are until it can be read"
	if e.parent.complaints[e.name] != line {
		put(&e.parent.complaints, e.name, line)
		s.recount = true
		s.print(line)
	}
}
