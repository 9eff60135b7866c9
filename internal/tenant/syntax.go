package tenant

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxDocumentSize bounds one document: its source, and its text once files and
// aliases are written out.
const MaxDocumentSize = 64 << 20

// maxValues bounds the values of one document.
const maxValues = 2_000_000

// source is the text of one document.
type source struct {
	text []byte
	// before is the number of lines that precede it in its file.
	before int
}

// split yields the documents of a file whose lines end in "\n", and blanks the
// markers between them. YAML allows no marker inside a value, so each document
// can be parsed alone, and a syntax error in one is no concern of the next.
func split(data []byte) iter.Seq[source] {
	return func(yield func(source) bool) {
		var start, offset, before, number int
		started := false
		for line := range bytes.Lines(data) {
			if isMarker(line) {
				if started && !yield(source{data[start:offset], before}) {
					return
				}
				copy(line, "   ")
				start, before, started = offset, number, false
			}
			started = started || hasContent(line)
			offset, number = offset+len(line), number+1
		}
		if started {
			yield(source{data[start:], before})
		}
	}
}

func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return len(line) == 3 || line[3] == '\n' || line[3] == ' ' || line[3] == '\t'
}

// hasContent is false for blank lines, comments and the version directive.
func hasContent(line []byte) bool {
	text := bytes.TrimLeft(line, " \t\n")
	return len(text) > 0 && text[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML "))
}

// parse returns the tree of one document, or nil for an empty one.
func parse(text []byte) (*yaml.Node, *located) {
	if problem := checkText(text); problem != nil {
		return nil, problem
	}
	// YAML parsers refuse some JSON: tabs around it, and surrogate pairs in it.
	if json.Valid(text) {
		return jsonTree(text), nil
	}
	var document, extra yaml.Node
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err == nil {
		err = loader.Load(&document)
	}
	if err == nil {
		err = loader.Load(&extra)
	}
	switch {
	case err == nil:
		return nil, problemAt(positionOf(&extra), "a second document starts here; put --- on a line of its own before it")
	case !errors.Is(err, io.EOF):
		return nil, syntaxProblem(err, text)
	case len(document.Content) == 0:
		return nil, nil
	}
	return document.Content[0], nil
}

func problemAt(at position, format string, args ...any) *located {
	return &located{Problem{Message: fmt.Sprintf(format, args...)}, at}
}

// checkText refuses what is too large to build a tree of, or is not text.
func checkText(text []byte) *located {
	separators := 0
	for _, separator := range []string{",", "\n", "[", "{", "- "} {
		separators += bytes.Count(text, []byte(separator))
	}
	if len(text) > MaxDocumentSize || separators > maxValues {
		return problemAt(position{1, 1}, "the document is over %s or %d lines and values; split it into several tenants", Size(MaxDocumentSize), maxValues)
	}
	for offset := 0; offset < len(text); {
		r, width := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && width == 1 {
			return problemAt(positionIn(text, offset), "this is not UTF-8 text; save the file as UTF-8")
		}
		if r < ' ' && r != '\n' && r != '\t' && r != '\r' {
			return problemAt(positionIn(text, offset), "the control character %U is not allowed; remove it, and save the file as UTF-8 text", r)
		}
		offset += width
	}
	return nil
}

func positionIn(text []byte, offset int) position {
	before := text[:min(max(offset, 0), len(text))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return position{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1}
}

// syntaxProblem words the YAML parser's error for a user. It points at the
// start of an open quote or key, since the end may be far from the mistake.
func syntaxProblem(err error, text []byte) *located {
	var cause *yaml.LoadError
	if !errors.As(err, &cause) {
		return problemAt(position{1, 1}, "invalid YAML: %s; correct the syntax", printable(err.Error()))
	}
	mark, fix := cause.Mark, "check the indentation, and put quotes around text that has \": \" or starts with a symbol"
	says := func(words string) bool { return strings.Contains(cause.ContextMsg+" "+cause.Message, words) }
	switch {
	case says("unknown anchor") && bytes.Contains(text, []byte("secret")):
		// The parser's words quote the name, which may be a secret that starts with a star.
		return problemAt(position{max(mark.Line, 1), max(mark.Column, 1)}, "invalid YAML: unknown anchor; put quotes around a value that starts with *, or define the anchor earlier in this document")
	case says("alias") || says("anchor"):
		fix = `put quotes around a value that starts with *, as in "*.example.com", or define the anchor earlier in this document`
	case says("escape") || says("hexdecimal"):
		fix = "double the backslash, or use single quotes"
	case says("quoted scalar"):
		mark, fix = cause.ContextMark, "close the quote that opens here"
	case says("simple key"):
		mark, fix = cause.ContextMark, `write "field: value" with a space after the colon, or indent this line`
	case says("depth"):
		fix = "remove the nesting"
	case says("flow"):
		fix = "add the comma, quote or closing bracket that is missing before this point"
	case says("document start"):
		fix = "check the indentation, or put a line of --- before a new tenant"
	case says("tab"):
		fix = "indent with spaces, not tabs"
	}
	at := position{max(mark.Line, 1), max(mark.Column, 1)}
	if problem := strayText(text, at.line); problem != nil {
		return problem
	}
	if end := positionIn(text, len(bytes.TrimRight(text, "\n"))); at.line > end.line {
		at = end
	}
	return problemAt(at, "invalid YAML: %s; %s", printable(cause.Message), fix)
}

// strayText names what pasting leaves behind, if the line with a syntax error or
// the one above has any. The parser's own words for these do not help.
func strayText(text []byte, errorLine int) *located {
	number := 0
	for raw := range bytes.Lines(text) {
		if number++; number < errorLine-1 || number > errorLine {
			continue
		}
		line := strings.TrimLeft(string(raw), " ")
		at := position{number, len(raw) - len(line) + 1}
		switch {
		case strings.HasPrefix(line, "```"):
			return problemAt(at, "this is a Markdown code fence; remove the line")
		case strings.HasPrefix(strings.TrimSpace(line), "//"):
			return problemAt(at, "// does not start a comment; remove the line, or use # in YAML")
		case strings.Contains(line, ":\u00a0") || strings.HasPrefix(line, "\u00a0"):
			at.column = positionIn(raw, bytes.IndexRune(raw, '\u00a0')).column
			return problemAt(at, "this is a no-break space (U+00A0); replace it with a plain space")
		case strings.HasPrefix(line, "\t") && number == errorLine && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
			return problemAt(at, "YAML cannot be indented with tabs; use spaces")
		}
	}
	return nil
}
