package follow

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// namers has, for each reference that is named like a tenant file, such as weights.json,
// the files that have named it. Some may no longer do so.
type namers map[string]map[*file]bool

// noteNamed records the references of a reading, and withdraws the errors of those that are only data.
func (f *follower) noteNamed(r *reading) {
	if r.content == nil || r.templatesOnly {
		return
	}
	r.file.references = r.references
	for path := range r.references.all(r.path) {
		if path = filepath.Clean(path); !tenant.IsTenantFile(path) {
			continue
		}
		if f.namers[path] == nil {
			f.namers[path] = map[*file]bool{}
			if named := f.find(path); f.troubles[named] != nil {
				f.reread(named, 0)
			}
		}
		f.namers[path][r.file] = true
	}
}

// isData reports whether a reading is of a file that is only there for another to name, or for another tool.
func (f *follower) isData(r *reading) bool {
	namers := f.namers[r.path]
	if namers == nil && !r.content.Tooling || len(r.file.held) > 0 || r.content.HoldsTenant() {
		return false
	}
	maps.DeleteFunc(namers, func(t *file, _ bool) bool {
		return !t.tracked() || !slices.ContainsFunc(slices.Collect(t.references.all(t.path())), func(path string) bool { return filepath.Clean(path) == r.path })
	})
	if len(namers) == 0 {
		delete(f.namers, r.path)
	}
	return len(namers) > 0 || r.content.Tooling
}
