package rules

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// query is what a redirect or a rewrite does with the request's.
type query struct {
	set  bool
	text *match.Text
}

// append appends the query with its "?". own is the request's, likewise.
func (q *query) append(dst, own []byte, s *match.Subject) []byte {
	if !q.set {
		return append(dst, own...)
	}
	return appendMarked(dst, '?', q.text, s)
}

// appendMarked appends a mark and a text, or nothing where the text comes out empty.
func appendMarked(dst []byte, mark byte, text *match.Text, s *match.Subject) []byte {
	if longer := text.Append(append(dst, mark), s); len(longer) > len(dst)+1 {
		return longer
	}
	return dst
}

// CutQuery splits a target before its "?".
func CutQuery(target []byte) (path, query []byte) {
	if at := bytes.IndexByte(target, '?'); at >= 0 {
		return target[:at], target[at:]
	}
	return target, nil
}

// Redirect is where a client is sent.
type Redirect struct {
	Status int
	// scheme is empty, and host and path nil, where they are the request's.
	scheme               []byte
	host, path, fragment *match.Text
	query                query
}

// NewRedirect loads a redirect that is no rule's. It returns nil for none.
func NewRedirect(source *fb.Redirect) (*Redirect, error) {
	var l loader
	redirect := l.redirect(source)
	return redirect, l.err
}

func (l *loader) redirect(source *fb.Redirect) *Redirect {
	if source == nil {
		return nil
	}
	return &Redirect{
		Status: int(source.Status()), scheme: source.Scheme(), host: l.text(source.Host(), match.InHost), path: l.text(source.Path(), match.InPath),
		query: query{source.SetsQuery(), l.text(source.Query(), match.InQuery)}, fragment: l.text(source.Fragment(), match.InFragment),
	}
}

// Secure reports whether a request is sent to HTTPS.
func (r *Redirect) Secure(s *match.Subject) bool {
	return string(r.scheme) == "https" || len(r.scheme) == 0 && s.Secure
}

// AppendLocation appends the URL, which is always absolute. authority stands for the request's.
func (r *Redirect) AppendLocation(dst, authority []byte, s *match.Subject) []byte {
	if dst = append(dst, "http"...); r.Secure(s) {
		dst = append(dst, 's')
	}
	dst = append(dst, "://"...)
	mark := len(dst)
	if dst = r.host.Append(dst, s); len(dst) == mark {
		dst = append(dst, authority...)
	}
	path, own := CutQuery(s.Target)
	if r.path != nil {
		dst = r.path.Append(dst, s)
	} else if path[0] == '/' {
		dst = append(dst, path...)
	}
	return appendMarked(r.query.append(dst, own, s), '#', r.fragment, s)
}

// Rewrite changes the target that an origin gets.
type Rewrite struct {
	// source is empty where destination is the whole path, and that nil where the path stays.
	source      []byte
	destination *match.Text
	preserve    bool
	query       query
}

func (l *loader) rewrite(source *fb.Rewrite) *Rewrite {
	if source == nil {
		return nil
	}
	return &Rewrite{
		source: source.Source(), destination: l.text(source.Destination(), match.InPath), preserve: source.Preserve(),
		query: query{source.SetsQuery(), l.text(source.Query(), match.InQuery)},
	}
}

// Routed is a request's path, and what its route makes of it.
type Routed struct {
	Path  *route.Path
	Match route.Match
	// Base is the route's origin_path, or empty.
	Base []byte
}

// Fits reports whether the rewrite is for this path.
func (r *Rewrite) Fits(at Routed) bool {
	return len(r.source) == 0 || at.Path.Follows(at.Match, r.source)
}

// SetsPath reports whether it changes the path.
func (r *Rewrite) SetsPath() bool { return r.destination != nil }

// Whole reports whether the path that it sets stands alone, whatever the route's origin_path.
func (r *Rewrite) Whole() bool { return len(r.source) == 0 }

// SetsQuery reports whether it changes the query.
func (r *Rewrite) SetsQuery() bool { return r.query.set }

// AppendQuery appends the query that it sets, with its "?".
func (r *Rewrite) AppendQuery(dst []byte, s *match.Subject) []byte {
	return r.query.append(dst, nil, s)
}

// AppendPath appends the path, for a rewrite that Fits and SetsPath. It reports false
// where the parts, each harmless, join into a dot segment that would climb out of the
// destination, as "/old.." does where "/old" becomes "/new/". It overwrites scratch.
func (r *Rewrite) AppendPath(dst []byte, at Routed, s *match.Subject, scratch *route.Path) ([]byte, bool) {
	if len(r.source) == 0 {
		return r.destination.Append(dst, s), true
	}
	if len(at.Base) > 0 {
		dst = append(dst, bytes.TrimSuffix(at.Base, []byte("/"))...)
	} else {
		dst = at.Path.AppendFixed(dst, at.Match)
	}
	start := len(dst)
	if dst = r.destination.Append(dst, s); !r.preserve {
		return dst, true
	}
	// The parts join with one slash, if either side of the cut had one.
	joint, slashed := len(dst), dst[len(dst)-1] == '/'
	if !slashed && r.source[len(r.source)-1] == '/' {
		dst = append(dst, '/')
	}
	rest := len(dst)
	switch dst = at.Path.AppendRest(dst, at.Match, r.source); {
	case len(dst) == rest:
		return dst[:joint], true
	case slashed && dst[rest] == '/':
		dst = append(dst[:rest], dst[rest+1:]...)
	}
	scratch.Parse(dst[start:])
	return dst, !scratch.HasDots()
}
