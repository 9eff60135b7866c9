package tenant

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
)

const (
	maxFileSize = 1 << 30
	// maxFileErrors is how many errors are reported for one file.
	maxFileErrors = 1000
)

// File is what one tenant file held.
type File struct {
	Path string
	// Documents holds those that parsed: a bad one does not lose the others.
	// Their meaning is still to be checked.
	Documents []*Parsed
	// Errors is in the order of the file.
	Errors []*Error
	// References holds the files that it named, readable or not, once each.
	References []string
	// Tooling marks a file such as package.json, which is data as if a tenant file named it.
	Tooling bool
}

// Parsed is a document, and where it came from.
type Parsed struct {
	Document Document

	file   string
	source source
	// Few documents are ever asked for a position, so the first call of Locate
	// parses the source again to find them.
	index     sync.Once
	positions map[string]position
	included  map[string]string
}

// ReadFile reads the tenant file at path, and the files that it names. It never
// returns nil: a file that cannot be read has one error.
func ReadFile(path string) *File {
	data, err := readText(path, maxFileSize)
	if err != nil {
		return &File{Path: path, Errors: []*Error{{path, 1, 1, fmt.Sprintf("the file %v", err)}}}
	}
	return parseFile(path, data)
}

// HoldsTenant reports whether any document says more than its name. A file that holds none,
// and that a tenant file names, is data such as weights.json, and its errors do not count.
func (f *File) HoldsTenant() bool {
	return slices.ContainsFunc(f.Documents, func(p *Parsed) bool { return !reflect.DeepEqual(p.Document, Document{Name: p.Document.Name}) })
}

// parseFile takes ownership of data.
func parseFile(path string, data []byte) *File {
	file := &File{Path: path, Tooling: isTooling(path, data)}
	references := references{folder: filepath.Dir(path)}
	var unnamed []*Parsed
	// doubtful says that a document which failed may be the one to bear the file's name.
	doubtful := false
	for source := range split(data) {
		parsed := &Parsed{file: path, source: source}
		root, problem := parse(source.text)
		if problem != nil {
			file.report(parsed, *problem)
			doubtful = true
		}
		if root == nil || isNull(root) {
			continue
		}
		reader := decoder{resolve: references.resolve, include: references.include}
		parsed.Document = reader.decode(root, len(source.text))
		file.report(parsed, reader.problems...)
		name, _ := parsed.Document.ID()
		if len(reader.problems) > 0 {
			doubtful = doubtful || name == ""
			continue
		}
		file.Documents = append(file.Documents, parsed)
		if name == "" {
			unnamed = append(unnamed, parsed)
		}
	}
	file.name(unnamed, doubtful)
	file.References = references.paths
	slices.SortStableFunc(file.Errors, func(a, b *Error) int { return a.Line - b.Line })
	return file
}

func (f *File) report(in *Parsed, problems ...located) {
	for _, problem := range problems {
		if len(f.Errors) == maxFileErrors {
			problem.Message = fmt.Sprintf("the file has over %d errors; correct those above to see the rest", maxFileErrors)
		}
		if len(f.Errors) <= maxFileErrors {
			f.Errors = append(f.Errors, in.errorAt(problem.position, problem.Message))
		}
	}
}

// name gives the file's name to its one unnamed tenant. Of several, none gets
// it, or moving them about would hand one tenant's name to another.
func (f *File) name(unnamed []*Parsed, doubtful bool) {
	if len(unnamed) == 1 && !doubtful {
		base := filepath.Base(f.Path)
		unnamed[0].Document.Name = strings.ToLower(strings.TrimSuffix(base, filepath.Ext(base)))
		return
	}
	message := fmt.Sprintf("%d tenants in this file have no name, and only one can take the file's; add \"name:\" to each", len(unnamed))
	if len(unnamed) == 1 {
		message = `this tenant has no name, and the file's may belong to a document that has an error; correct that one, or add "name:" here`
	}
	for _, parsed := range unnamed[:min(len(unnamed), maxFileErrors+1)] {
		f.report(parsed, *problemAt(parsed.find(""), "%s", message))
	}
	f.Documents = slices.DeleteFunc(f.Documents, func(parsed *Parsed) bool {
		name, _ := parsed.Document.ID()
		return name == ""
	})
}

// Locate places a problem at the value that its path leads to, or else at the
// nearest one that holds it. A problem with an inherited value is placed at
// "from", and one that starts "line N:" in the file that its text is from. Locate is safe for concurrent use.
func (p *Parsed) Locate(problem Problem) *Error {
	at, message := p.find(problem.Path), problem.Message
	if name, line := p.included[problem.Path], 0; name != "" {
		if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
			_, message, _ = strings.Cut(message, ": ")
			return &Error{File: p.pathOf(name), Line: line, Column: 1, Message: message}
		}
	}
	if top := problem.Path[:strings.IndexAny(problem.Path+".", ".[")]; p.inherits(top) {
		at = p.find("from")
		message = fmt.Sprintf("%s of template %s: %s", problem.Path, Quote(p.Document.From), message)
	}
	return p.errorAt(at, message)
}

func (p *Parsed) inherits(name string) bool {
	_, written := p.positions[name]
	return p.Document.From != "" && !written && name != "" && name != "name" && name != "domains"
}

func (p *Parsed) find(path string) position {
	p.index.Do(func() {
		p.positions, p.included = map[string]position{"": {1, 1}}, map[string]string{}
		if root, _ := parse(p.source.text); root != nil {
			unresolved := func(value string, _ bool) (string, error) { return value, nil }
			unread := func(name string, _ *field) (string, error) { return name, nil }
			(&decoder{resolve: unresolved, include: unread, positions: p.positions, included: p.included}).decode(root, len(p.source.text))
		}
	})
	for {
		if at, ok := p.positions[path]; ok {
			return at
		}
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
}

func (p *Parsed) errorAt(at position, message string) *Error {
	return &Error{File: p.file, Line: p.source.before + at.line, Column: at.column, Message: message}
}
