package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// source is what a set of tenant files holds. Of two documents with one name it
// has the first; the other is among the errors.
type source struct {
	files              int
	templates, tenants []*tenant.Parsed
	findings
}

// findings are the problems with some files. Only errors fail a command.
type findings struct {
	Errors   []finding `json:"errors"`
	Warnings []finding `json:"warnings"`
}

// finding is a tenant.Error, with the names that --json gives its fields.
type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// place is file:line:column, or the path alone where the finding has no line.
func (f finding) place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column)
}

func findingOf(e *tenant.Error) finding { return finding{e.File, e.Line, e.Column, e.Message} }

func (f *findings) fail(at *tenant.Parsed, problems ...tenant.Problem) {
	for _, problem := range problems {
		f.Errors = append(f.Errors, findingOf(at.Locate(problem)))
	}
}

func (f *findings) warn(at *tenant.Parsed, path, message string) {
	f.Warnings = append(f.Warnings, findingOf(at.Locate(tenant.Problem{Path: path, Message: message})))
}

// sorted returns the findings in order of place, in lists that are never nil.
func (f *findings) sorted() findings {
	sorted := findings{Errors: append([]finding{}, f.Errors...), Warnings: append([]finding{}, f.Warnings...)}
	for _, list := range [][]finding{sorted.Errors, sorted.Warnings} {
		slices.SortStableFunc(list, func(a, b finding) int {
			return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
		})
	}
	return sorted
}

// print writes the errors last, where they stay on the screen.
func (f *findings) print(con *console) {
	for _, w := range f.Warnings {
		con.warnf("%s: warning: %s", w.place(), w.Message)
	}
	for _, e := range f.Errors {
		con.warnf("%s: %s", e.place(), e.Message)
	}
}

// place is where a field of a document stands.
func place(at *tenant.Parsed, path string) string {
	return findingOf(at.Locate(tenant.Problem{Path: path})).place()
}

// readSource reads the files at paths. It fails only if they hold nothing at all.
func readSource(con *console, paths []string) (*source, error) {
	names, err := tenant.Files(paths)
	s := &source{}
	if err != nil {
		s.unsearched(err)
	} else if len(names) == 0 {
		return nil, fmt.Errorf("found no tenant files in %s; their names end in .yaml, .yml or .json, and `bulkhead init DIR` writes one", strings.Join(paths, ", "))
	}
	files := make([]*tenant.File, len(names))
	inParallel(con, "Reading files", len(names), func(i int) { files[i] = tenant.ReadFile(names[i]) })
	files = withoutData(files)
	s.files = len(files)
	first := map[wire.Ref]*tenant.Parsed{}
	for _, file := range files {
		s.add(file, first)
	}
	if len(first)+len(s.Errors) == 0 {
		return nil, fmt.Errorf("the files in %s are empty; a tenant needs `domains`, and `origins` or `routes`", strings.Join(paths, ", "))
	}
	return s, nil
}

// withoutData leaves out the files that are only there for others to name, such as weights.json, or for other tools.
func withoutData(files []*tenant.File) []*tenant.File {
	absolute := func(path string) string {
		whole, _ := filepath.Abs(path)
		return cmp.Or(whole, path)
	}
	named := map[string]bool{}
	for _, file := range files {
		for _, path := range file.References {
			if tenant.IsTenantFile(path) && path != file.Path {
				named[absolute(path)] = true
			}
		}
	}
	return slices.DeleteFunc(files, func(file *tenant.File) bool {
		return (file.Tooling || len(named) > 0 && named[absolute(file.Path)]) && !file.HoldsTenant()
	})
}

// unsearched records the paths that could not be searched for files.
func (s *source) unsearched(err error) {
	var path *fs.PathError
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			s.unsearched(one)
		}
	} else if errors.As(err, &path) {
		s.Errors = append(s.Errors, finding{File: path.Path, Message: path.Err.Error() + "; name a tenant file, or a folder that can be read"})
	} else {
		s.Errors = append(s.Errors, finding{File: "bulkhead", Message: err.Error()})
	}
}

func (s *source) add(file *tenant.File, first map[wire.Ref]*tenant.Parsed) {
	for _, e := range file.Errors {
		s.Errors = append(s.Errors, findingOf(e))
	}
	if len(file.Errors)+len(file.Documents) == 0 {
		s.Warnings = append(s.Warnings, finding{file.Path, 1, 1, "the file is empty; write a tenant in it, or remove it"})
	}
	for _, parsed := range file.Documents {
		ref, field, list := wire.RefOf(&parsed.Document), "name", &s.tenants
		if ref.Kind == wire.KindTemplate {
			field, list = "template", &s.templates
		}
		if other := first[ref]; other != nil {
			s.fail(parsed, tenant.Problem{Path: field, Message: fmt.Sprintf(
				"%s %q is already defined at %s; rename or remove one of the two", ref.Kind, ref.Name, place(other, field))})
			continue
		}
		first[ref] = parsed
		*list = append(*list, parsed)
	}
}

// inParallel calls work for each index below total, on every core.
func inParallel(con *console, label string, total int, work func(i int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	shown := con.progress()
	defer shown.clear()
	for worker := range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < total; i = int(next.Add(1) - 1) {
				if work(i); worker == 0 {
					shown.show(label, i, total)
				}
			}
		})
	}
	workers.Wait()
}
