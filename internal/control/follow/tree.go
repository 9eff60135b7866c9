package follow

import (
	"encoding/binary"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const separator = string(filepath.Separator)

// tree mirrors the folders and tenant files under the paths.
type tree struct {
	roots []entry
	// physical finds folders by the names that notifications use.
	physical map[string]*folder
}

// entry is a name in a folder, whether or not anything has that name.
type entry struct {
	parent *folder
	name   string
}

func (e entry) path() string { return filepath.Join(e.parent.path, e.name) }

// root reports whether the entry is one of the paths.
func (e entry) root() bool { return e.parent.parent == nil }

// folder is a directory. Each root has a parent folder of its own, which has no
// parent, is never listed, and holds nothing else.
type folder struct {
	entry
	// path is absolute, and keeps its symbolic links. physical has none.
	path, physical string
	files          map[string]*file
	folders        map[string]*folder
	// trails holds the keys that lead to a root or to a linked folder, by name.
	trails map[string][]key
	// complaints holds the last problem reported about an entry, by name.
	complaints map[string]string
	// stock is set in a root's parent only.
	stock   *stock
	dropped bool
	// aliased says that another entry leads here too, and was skipped for it.
	aliased bool
}

// file is a tenant file. There may be 100,000, so it is kept small.
type file struct {
	entry
	// stamp covers the file and its references as last read. Zero forces a read.
	stamp      stamp
	held       []id
	references pathList
	// keys lead to its references and, if it is a link, to its target.
	keys []key
}

func (f *file) tracked() bool { return !f.parent.dropped && f.parent.files[f.name] == f }

// plant sets the roots. A path inside another adds nothing.
func (t *tree) plant(paths []string) error {
	absolute := make([]string, len(paths))
	for i, path := range paths {
		var err error
		if absolute[i], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	slices.Sort(absolute)
	for _, path := range slices.Compact(absolute) {
		if _, names, inside := t.rootOf(path); inside && !slices.ContainsFunc(names, hidden) {
			continue
		}
		t.roots = append(t.roots, entry{&folder{path: filepath.Dir(path), stock: &stock{}}, filepath.Base(path)})
	}
	return nil
}

// hidden reports whether tenant.Files skips a name, be it a file's or a folder's.
func hidden(name string) bool { return name == "" || tenant.IsIgnored(name) }

// below returns the names that lead from dir to a path inside it.
func below(dir, path string) (names []string, inside bool) {
	rest, inside := strings.CutPrefix(path, strings.TrimSuffix(dir, separator)+separator)
	return strings.Split(rest, separator), inside
}

// covers reports whether a walk reaches a physical path without following a link.
func (t *tree) covers(physical string) bool {
	return slices.ContainsFunc(t.roots, func(root entry) bool {
		top := root.parent.folders[root.name]
		if top == nil {
			return false
		}
		names, inside := below(top.physical, physical)
		return inside && !slices.ContainsFunc(names, hidden)
	})
}

// rootOf returns the innermost root that holds path, and the names from it to path.
func (t *tree) rootOf(path string) (root entry, names []string, inside bool) {
	for _, root := range slices.Backward(t.roots) {
		prefix := root.path()
		if path == prefix {
			return root, nil, true
		}
		if names, inside := below(prefix, path); inside {
			return root, names, true
		}
	}
	return entry{}, nil, false
}

// find returns the tracked file at path, or nil.
func (t *tree) find(path string) *file {
	at, names, inside := t.rootOf(path)
	if !inside {
		return nil
	}
	for _, name := range names {
		next := at.parent.folders[at.name]
		if next == nil {
			return nil
		}
		at = entry{next, name}
	}
	return at.parent.files[at.name]
}

// each calls visit for the folder and for every folder below it.
func (d *folder) each(visit func(*folder)) {
	visit(d)
	for _, child := range d.folders {
		child.each(visit)
	}
}

// put sets a map's element, and makes the map if it is nil.
func put[K comparable, V any](m *map[K]V, k K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[k] = v
}

// pathList holds paths, each as the length of the prefix that it shares with the
// one before, and the rest. A certificate beside its tenant file takes a few bytes.
type pathList string

func packPaths(previous string, paths []string) pathList {
	var packed []byte
	for _, path := range paths {
		shared := 0
		for shared < min(len(previous), len(path)) && previous[shared] == path[shared] {
			shared++
		}
		packed = binary.AppendUvarint(packed, uint64(shared))
		packed = binary.AppendUvarint(packed, uint64(len(path)-shared))
		packed = append(packed, path[shared:]...)
		previous = path
	}
	return pathList(packed)
}

// all yields the paths. It takes the previous that packPaths was given.
func (l pathList) all(previous string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := []byte(l); len(rest) > 0; {
			shared, n := binary.Uvarint(rest)
			length, m := binary.Uvarint(rest[n:])
			rest = rest[n+m:]
			previous, rest = previous[:shared]+string(rest[:length]), rest[length:]
			if !yield(previous) {
				return
			}
		}
	}
}
