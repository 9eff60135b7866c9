package tenant

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IsTenantFile reports whether a file of this name, or at this path, is read
// when it is found in a folder.
func IsTenantFile(name string) bool {
	name = filepath.Base(name)
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return !IsIgnored(name)
	}
	return false
}

// IsIgnored is true for hidden names, a ConfigMap's ..data among them, for
// editors' lock and recovery files, for what file systems and archivers add, and
// for the packages that scripts are built from.
func IsIgnored(name string) bool {
	return strings.IndexAny(name, ".#~") == 0 || name == "lost+found" || name == "__MACOSX" || name == "node_modules"
}

// isTooling is true for the files that JavaScript's tools keep beside scripts. A tenant may be
// named "package" too, and a mistake in its file must not make it vanish, so the text decides.
func isTooling(path string, text []byte) bool {
	return slices.Contains([]string{"package.json", "package-lock.json", "jsconfig.json", "tsconfig.json"}, filepath.Base(path)) &&
		!bytes.Contains(text, []byte(`"domains"`))
}

// IsDataFolder reports whether a folder is one that Bulkhead keeps its data in. A
// search does not enter it: its files are named after tenants and hosts.
func IsDataFolder(path string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(path, name))
		return err == nil
	}
	return has("lock") && slices.ContainsFunc([]string{"control.db", "ca.pem", "node/seed"}, has)
}

// Files returns the tenant files at paths, sorted, once each. A path that is no
// folder counts whatever its name. Folders are searched to any depth, through
// symbolic links too, and each only once. A broken link with a tenant file's
// name is listed, so that reading it reports the fault.
//
// Where some path cannot be searched, the files that were found come with the error.
func Files(paths []string) ([]string, error) {
	search := search{seen: map[string]bool{}}
	for _, path := range paths {
		path = filepath.Clean(path)
		switch info, err := os.Stat(path); {
		case err != nil:
			search.errors = append(search.errors, err)
		case info.IsDir():
			search.folder(path)
		default:
			search.files = append(search.files, path)
		}
	}
	// Links come last, so that a folder is listed under its own name if it can be.
	for i := 0; i < len(search.links); i++ {
		search.folder(search.links[i])
	}
	slices.Sort(search.files)
	return slices.Compact(search.files), errors.Join(search.errors...)
}

type search struct {
	files, links []string
	errors       []error
	// seen holds the real paths of the folders that were searched.
	seen map[string]bool
}

func (s *search) folder(path string) {
	entries, err := s.enter(path)
	if err != nil {
		s.errors = append(s.errors, err)
	}
	for _, entry := range entries {
		switch child := filepath.Join(path, entry.Name()); {
		case IsIgnored(entry.Name()):
		case !entry.Type().IsRegular() && IsDataFolder(child):
		case entry.IsDir():
			s.folder(child)
		case entry.Type()&fs.ModeSymlink != 0 && isFolder(child):
			s.links = append(s.links, child)
		case IsTenantFile(entry.Name()):
			s.files = append(s.files, child)
		}
	}
}

// enter returns the entries of a folder, or none if it has been entered before.
func (s *search) enter(path string) ([]fs.DirEntry, error) {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || s.seen[resolved] {
		return nil, err
	}
	s.seen[resolved] = true
	return os.ReadDir(path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
