package tenant

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// LocateIn places a problem at a line and column of text, which is the value at its path:
// in the file that the text is from, or else in the tenant file. Zero is an unknown line
// or column. Like Locate, it is safe for concurrent use.
func (p *Parsed) LocateIn(problem Problem, text string, line, column int) *Error {
	at := p.find(problem.Path)
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if line > len(lines) { // the end of the text, after its last line break
		line, column = len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1
	}
	if name := p.included[problem.Path]; name != "" {
		return &Error{File: p.pathOf(name), Line: cmp.Or(line, 1), Column: cmp.Or(column, 1), Message: problem.Message}
	}
	if line == 0 {
		return p.errorAt(at, problem.Message)
	}
	if start, found := p.startOf(lines[line-1], line, at); found {
		return p.errorAt(position{start.line, start.column + max(column-1, 0)}, problem.Message)
	}
	return p.errorAt(at, fmt.Sprintf("line %d of this text: %s", line, problem.Message))
}

// startOf finds the line with this number of the value that starts at value. One that is
// folded, or has escapes, does not stand in the source as it is.
func (p *Parsed) startOf(text string, number int, value position) (start position, found bool) {
	source := strings.Split(string(p.source.text), "\n")
	opening := []rune(source[min(value.line, len(source))-1])
	rest := string(opening[min(value.column-1, len(opening)):])
	if before, _, inline := strings.Cut(rest, text); inline && number == 1 && text != "" {
		return position{value.line, value.column + utf8.RuneCountInString(before)}, true
	}
	if at := value.line + number; at <= len(source) && strings.Contains(rest, "|") {
		indent, whole := strings.CutSuffix(source[at-1], text)
		return position{at, len(indent) + 1}, whole && strings.Trim(indent, " ") == ""
	}
	return position{}, false
}

// pathOf returns the path of a file that the document names.
func (p *Parsed) pathOf(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(p.file), name)
}
