package follow

import (
	"io/fs"
	"os"
)

// stock tells a root whose files were removed from one whose files never came. A
// late or dropped mount is an empty folder, and must not delete its tenants.
type stock struct {
	// folder is the root's present folder if a tenant file was seen in it, or else nil.
	folder fs.FileInfo
	// complaint is what was printed about the root being vacant, while it is.
	complaint string
}

// stockOf returns the stock of the root that an entry is, or is under.
func stockOf(e entry) (*stock, entry) {
	for !e.root() {
		e = e.parent.entry
	}
	return e.parent.stock, e
}

// noteFile records that a tenant file was seen.
func (f *follower) noteFile(e entry) {
	if s, root := stockOf(e); s.folder == nil {
		*s = stock{folder: stat(root.path())}
		f.recount = true
	}
}

// checkStock forgets what was seen in a root if another folder has taken its place.
func checkStock(root entry) *stock {
	s := root.parent.stock
	if s.folder != nil && !os.SameFile(s.folder, stat(root.path())) {
		s.folder = nil
	}
	return s
}

// vacant reports whether no tenant file has been seen in the folder that is now
// the root of source. It says so once.
func (f *follower) vacant(source string) bool {
	root, _, _ := f.rootOf(source)
	s := checkStock(root)
	if s.folder == nil && s.complaint == "" {
		s.complaint = root.path() + ": the folder has no tenant file, as when a mount is missing; " +
			"its tenants stay until it has one, or until `bulkhead delete` removes them"
		f.recount = true
		f.print(s.complaint)
	}
	return s.folder == nil
}
