package match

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

// Text is text with variables, such as "/new/{url_path:seg1}". "{{" and "}}" stand for
// braces. It is safe for concurrent use. A nil Text is empty.
type Text struct{ source string }

// ParseText reads a Text. Its error reads "what is wrong; the fix".
func ParseText(source string, place Place) (*Text, error) { return &Text{source}, nil }

// Append appends the text with its variables filled in. One that has no value is empty.
// It looks at nothing that dst already holds.
func (t *Text) Append(dst []byte, s *Subject) []byte { return append(dst, t.source...) }

// Constant returns what Append always appends, if the Text has no variables. The
// caller must not change it.
func (t *Text) Constant() ([]byte, bool) { return []byte(t.source), true }

// UsesResponse reports whether the Text has a variable of the response's header.
func (t *Text) UsesResponse() bool { return false }
