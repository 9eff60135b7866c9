package follow

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxLinks bounds the symbolic links in one path, as Linux does.
const maxLinks = 40

// key is a digest of a physical path. A collision costs one needless read.
type key uint32

func keyOf(physical string) key {
	digest := fnv.New32a()
	_, _ = digest.Write([]byte(physical))
	return key(digest.Sum32())
}

// trail is where a path leads, and the links on the way.
type trail struct {
	// end is the physical path or, if broken, its first part that is missing.
	end    string
	broken bool
	links  []key
}

// tracer follows paths link by link, and watches each directory in which a
// change would make them lead to something else. It remembers directories, so it
// serves one goroutine, briefly.
type tracer struct {
	watcher *watcher
	dirs    map[string]trail
	watched map[string]bool
	// relinked is when the newest of the links that it followed was made.
	relinked time.Time
}

// trace returns the keys of the notifications that concern an absolute path:
// those of each link, of the end, and of the end's directory.
func (t *tracer) trace(path string) []key {
	dir, name := filepath.Split(path)
	start, known := t.dirs[dir]
	if !known {
		start = t.extend(trail{}, dir)
		put(&t.dirs, dir, start)
	}
	start.links = slices.Clone(start.links)
	found := t.extend(start, name)
	parent := filepath.Dir(found.end)
	t.watch(parent)
	return append(found.links, keyOf(found.end), keyOf(parent))
}

// extend follows path from the end of a trail.
func (t *tracer) extend(at trail, path string) trail {
	if filepath.IsAbs(path) {
		volume := filepath.VolumeName(path)
		at.end, path = volume+separator, path[len(volume):]
	}
	for name := range strings.SplitSeq(path, separator) {
		if at.broken {
			break
		}
		parent := at.end
		at.end = filepath.Join(parent, name)
		info, err := os.Lstat(at.end)
		if err == nil && info.Mode()&os.ModeSymlink == 0 {
			continue
		}
		if err == nil && changed(info).After(t.relinked) {
			t.relinked = changed(info)
		}
		t.watch(parent)
		target, err := os.Readlink(at.end)
		if at.broken = err != nil || len(at.links) >= maxLinks; !at.broken {
			at = t.extend(trail{end: parent, links: append(at.links, keyOf(at.end))}, target)
		}
	}
	return at
}

func (t *tracer) watch(dir string) {
	if !t.watched[dir] {
		put(&t.watched, dir, true)
		t.watcher.add(dir)
	}
}
