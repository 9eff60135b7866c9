package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Place is where a Text goes, which decides how its variables are escaped.
type Place uint8

// The places.
const (
	// InHeader is a header's value, or other plain text. No control byte gets through.
	InHeader Place = iota
	// InPath is a URL's path, or a part of one, escaped and ready to send. A Text that
	// starts with a slash gives a path that starts with exactly one. Variables add no
	// query, fragment or dot segment.
	InPath
	// InQuery is a query with no "?". Only {query_string} can add parameters.
	InQuery
	// InHost is a host, perhaps with a port. One that comes out empty is the request's.
	InHost
	// InFragment is a fragment with no "#".
	InFragment
)

// Limits of a Text.
const (
	maxText      = 16 << 10
	maxVariables = 64
)

// Text is text with variables, such as "/new/{url_path:seg1}". A brace that no letter
// follows stands for itself, as in JSON, and "{{name}}" gives "{name}". A Text is safe
// for concurrent use. A nil Text is empty.
type Text struct {
	place Place
	// pieces each end in a variable, and tail follows them. Literals are escaped.
	pieces []piece
	tail   []byte
}

type piece struct {
	literal []byte
	*variable
	// inValue says that the variable is in the value of a query's parameter.
	inValue bool
}

// ParseText reads a Text. Its error reads "what is wrong; the fix".
func ParseText(source string, place Place) (*Text, error) {
	if len(source) > maxText {
		return nil, fmt.Errorf("the text is over %s; shorten it", tenant.Size(maxText))
	}
	t, doubled := &Text{place: place}, 0
	for rest := source; rest != ""; {
		width := 1
		switch {
		case strings.HasPrefix(rest, "{{"):
			width, doubled = 2, doubled+1
		case strings.HasPrefix(rest, "}}") && doubled > 0:
			width, doubled = 2, doubled-1
		case startsVariable(rest):
			inner, after, closed := strings.Cut(rest[1:], "}")
			if !closed {
				return nil, fmt.Errorf("the variable at %s is not closed; end it with }, or write {{ for a brace", tenant.Quote(rest))
			}
			v, err := parseVariable(strings.TrimSpace(inner))
			if err != nil {
				return nil, err
			}
			t.pieces, t.tail, rest = append(t.pieces, piece{literal: t.tail, variable: v}), nil, after
			continue
		}
		t.tail, rest = append(t.tail, rest[0]), rest[width:]
	}
	if len(t.pieces) > maxVariables {
		return nil, fmt.Errorf("the text has %d variables; use at most %d", len(t.pieces), maxVariables)
	}
	if err := t.escapeLiterals(); err != nil {
		return nil, fmt.Errorf("%s %w", tenant.Quote(source), err)
	}
	return t, nil
}

// startsVariable takes "{ name }" for a variable only if there is one of that name.
func startsVariable(text string) bool {
	if len(text) < 2 || text[0] != '{' {
		return false
	}
	inner := strings.TrimLeft(text[1:], " ")
	return (text[1]|0x20)-'a' < 26 || slices.ContainsFunc(variables[:], func(v variableName) bool { return strings.HasPrefix(inner, v.name) })
}

func (t *Text) escapeLiterals() (err error) {
	// The outline has a letter for each variable.
	var outline []byte
	inValue := false
	for i := range t.pieces {
		p := &t.pieces[i]
		if at := strings.LastIndexAny(view(p.literal), "&="); at >= 0 {
			inValue = p.literal[at] == '='
		}
		outline = append(append(outline, p.literal...), 'x')
		p.literal, p.inValue = t.place.escapeLiteral(p.literal), inValue
	}
	outline = append(outline, t.tail...)
	t.tail = slices.Clip(t.place.escapeLiteral(t.tail))
	return t.place.check(outline)
}

func (p Place) escapeLiteral(literal []byte) []byte {
	if p == InHeader || p == InHost {
		return literal
	}
	return appendEscaped(nil, literal, inURL, true)
}

// check returns the rest of a sentence that starts with the text.
func (p Place) check(outline []byte) error {
	text := string(outline)
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && (r != '\t' || p != InHeader) || r == 0x7f }):
		return errors.New("has a line break or another control character; remove it")
	case p == InPath && strings.ContainsAny(text, "?#"):
		return errors.New("has a ? or #, which would end the path; set the query or the fragment by itself, or write %3F or %23 for the character")
	case p == InPath && len(withoutDotSegments(outline)) < len(text):
		return errors.New(`has a "." or ".." segment; write the path that it leads to`)
	case p == InPath && strings.HasPrefix(text, "//"):
		return errors.New("starts with two slashes, which a browser takes for a host; write one, and set the host by itself")
	case p == InQuery && strings.Contains(text, "#"):
		return errors.New("has a #, which would end the query; set the fragment by itself, or write %23 for the character")
	case p == InHost && text != "" && !isAuthority(text):
		return errors.New("is not a host; write a name or an address, perhaps with a port, and no scheme or path")
	}
	return nil
}

// Append appends the text with its variables filled in. One that has no value is empty,
// as all are once s has used up its work. It looks at nothing that dst already holds.
func (t *Text) Append(dst []byte, s *Subject) []byte {
	if constant, ok := t.Constant(); ok {
		return append(dst, constant...)
	}
	start := len(dst)
	for i := range t.pieces {
		p := &t.pieces[i]
		if dst = append(dst, p.literal...); !s.spend(1) {
			continue
		}
		// What a variable makes on its way is needed no longer. The path is kept.
		if p.part == Path {
			s.normalPath()
		}
		mark := len(s.made)
		if value := p.value(s); s.spend(len(value) * keepCost) {
			dst = t.place.appendValue(dst, value, p, s)
		}
		s.made = s.made[:mark]
	}
	dst = append(dst, t.tail...)
	return append(dst[:start], t.tidy(dst[start:], s)...)
}

// Constant returns what Append always appends, if the Text has no variables. The
// caller must not change it.
func (t *Text) Constant() ([]byte, bool) {
	if t == nil {
		return nil, true
	}
	if len(t.pieces) > 0 {
		return nil, false
	}
	return t.tail, true
}

// Variables returns how many the Text has.
func (t *Text) Variables() int { return len(t.pieces) }

// Size estimates the bytes that the Text holds.
func (t *Text) Size() int {
	size := textSize + cap(t.tail)
	for i := range t.pieces {
		size += variableSize + cap(t.pieces[i].literal) + 2*len(t.pieces[i].name)
	}
	return size
}

// UsesResponse reports whether the Text has a variable of the response's header.
func (t *Text) UsesResponse() bool {
	return t != nil && slices.ContainsFunc(t.pieces, func(p piece) bool { return p.part == responseHeader })
}

// UsesClientFacts reports whether the text has a variable whose part IsClientFact.
func (t *Text) UsesClientFacts() bool {
	return t != nil && slices.ContainsFunc(t.pieces, func(p piece) bool { return p.part.IsClientFact() })
}
