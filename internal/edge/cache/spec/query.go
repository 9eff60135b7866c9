package spec

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// maxSorted is how many parameters are put in order. A query with more is its own key.
const maxSorted = 256

// Query puts queries into the form that they have in keys. It is scratch space.
type Query struct {
	parameters []parameter
	// names holds the decoded names of the parameters.
	names []byte
}

type parameter struct{ text, name, root []byte }

// Append appends the parameters whose names are listed, with include, or else those whose
// names are not. Parameters of different names are sorted. Those that an origin could take
// for one keep their order, and none is left out that an origin could take for one that counts.
func (q *Query) Append(dst, query []byte, names [][]byte, include bool) []byte {
	if len(names) == 0 && include {
		return dst
	}
	if count := bytes.Count(query, []byte("&")); count >= maxSorted || count == 0 && len(names) == 0 {
		return append(dst, query...)
	}
	q.parameters, q.names = q.parameters[:0], slices.Grow(q.names[:0], len(query))
	sortable := true
	for text := range bytes.SplitSeq(query, []byte("&")) {
		p := q.read(text)
		// Some origins end a parameter at a semicolon, so another could hide behind one.
		hides := bytes.IndexByte(text, ';') >= 0
		listed := slices.ContainsFunc(names, func(name []byte) bool {
			return bytes.Equal(name, p.name) || include && (alike(name, p.name) || alike(name, p.root))
		})
		if hides || listed == include && (len(text) > 0 || len(names) == 0) {
			q.parameters, sortable = append(q.parameters, p), sortable && !hides
		}
	}
	if sortable {
		slices.SortStableFunc(q.parameters, func(a, b parameter) int { return compareAlike(a.root, b.root) })
	}
	for i, p := range q.parameters {
		if i > 0 {
			dst = append(dst, '&')
		}
		dst = append(dst, p.text...)
	}
	return dst
}

// read finds a parameter's name, and the root of that: "a" for "a[]" and "a[0]".
func (q *Query) read(text []byte) parameter {
	name, _, _ := bytes.Cut(text, []byte("="))
	if bytes.ContainsAny(name, "%+") {
		if decoded, err := url.QueryUnescape(string(name)); err == nil {
			mark := len(q.names)
			q.names = append(q.names, decoded...)
			name = q.names[mark:]
		}
	}
	root, _, _ := bytes.Cut(message.TrimSpace(name), []byte("["))
	return parameter{text: text, name: name, root: root}
}

func alike(a, b []byte) bool { return len(a) == len(b) && compareAlike(a, b) == 0 }

// compareAlike ignores what common origins do in a name: letter case, and the difference
// between a dot, a space and an underscore.
func compareAlike(a, b []byte) int {
	return slices.CompareFunc(a, b, func(x, y byte) int { return cmp.Compare(fold(x), fold(y)) })
}

func fold(c byte) byte {
	switch {
	case 'A' <= c && c <= 'Z':
		return c + 'a' - 'A'
	case c == '.' || c == ' ':
		return '_'
	}
	return c
}

// Resolve returns the path and query that a Location names, or false if it is not on host.
func Resolve(location, host, path []byte) (target []byte, ok bool) {
	reference, err := url.Parse(string(location))
	base, baseErr := url.ParseRequestURI(string(path))
	if err != nil || baseErr != nil || reference.Opaque != "" {
		return nil, false
	}
	if reference.Host != "" {
		if named, valid := message.AppendHost(nil, []byte(reference.Host)); !valid || !bytes.Equal(named, host) {
			return nil, false
		}
	}
	return []byte(base.ResolveReference(reference).RequestURI()), true
}
