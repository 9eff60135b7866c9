package route

import (
	"bytes"
	"encoding/hex"
)

// Path is a request's path in the form that is matched: percent-decoded once,
// with dot segments and repeated slashes removed, in ASCII lower case. It
// remembers how the client spelt each segment.
//
// Origins disagree on what a path means, so matching takes the widest reading:
// a backslash and an encoded slash both separate segments, and what follows a
// semicolon in one does not count. The zero value is ready, and a Path can be reused.
type Path struct {
	// Normal starts with a slash, and is valid until the next Parse.
	Normal   []byte
	raw      []byte
	segments []segment
	// lastDot is the offset in raw of the last dot segment, or -1.
	lastDot int
	// narrow turns the wide reading off, and widened says that it was used.
	narrow, widened bool
}

// segment is one that survived normalisation.
type segment struct {
	start, end int // in raw
	normal     int // where it starts in Normal
}

// Normalise returns path in the form that is matched.
func Normalise(path string) string {
	var p Path
	p.Parse([]byte(path))
	return string(p.Normal)
}

// Parse normalises raw, a path with no query, and keeps a reference to it.
func (p *Path) Parse(raw []byte) {
	p.raw, p.lastDot, p.widened = raw, -1, false
	p.Normal, p.segments = append(p.Normal[:0], '/'), p.segments[:0]
	current := segment{normal: 1}
	for i := 0; i < len(raw); {
		c, width := decode(raw[i:])
		if literal := raw[i] == '/'; literal || !p.narrow && (c == '/' || c == '\\') {
			p.widened = p.widened || !literal
			current.end = i
			if p.finish(current) {
				p.Normal = append(p.Normal, '/')
			}
			current = segment{start: i + width, normal: len(p.Normal)}
		} else {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			p.Normal = append(p.Normal, c)
		}
		i += width
	}
	current.end = len(raw)
	p.finish(current)
}

// finish ends the segment at the tail of Normal, and reports whether it stays.
func (p *Path) finish(s segment) bool {
	text := p.Normal[s.normal:]
	if semicolon := bytes.IndexByte(text, ';'); semicolon >= 0 && !p.narrow {
		text, p.Normal, p.widened = text[:semicolon], p.Normal[:s.normal+semicolon], true
	}
	if len(text) == 0 {
		return false
	}
	if up := string(text) == ".."; up || string(text) == "." {
		p.lastDot = s.start
		if last := len(p.segments) - 1; up && last >= 0 {
			s, p.segments = p.segments[last], p.segments[:last]
		}
		p.Normal = p.Normal[:s.normal]
		return false
	}
	p.segments = append(p.segments, s)
	return true
}

// Narrowly returns the path as an origin reads it that keeps to RFC 3986, where the
// wide reading and a dot segment together may have led somewhere else. For any other
// path it returns nil.
func (p *Path) Narrowly() []byte {
	if !p.widened || p.lastDot < 0 {
		return nil
	}
	other := Path{narrow: true}
	other.Parse(p.raw)
	return other.Normal
}

// decode returns the first byte that raw spells, and how many bytes spell it.
// A percent sign that starts no escape stands for itself.
func decode(raw []byte) (c byte, width int) {
	if raw[0] == '%' && len(raw) >= 3 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], raw[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	return raw[0], 1
}

// AppendRewritten appends the path with the fixed part of its pattern replaced
// by base. The rest keeps the client's spelling, but for dot segments, which
// are resolved here so that they cannot climb out of base.
func (p *Path) AppendRewritten(dst, base []byte, match Match) []byte {
	if !match.Wildcard {
		return append(dst, base...)
	}
	dst = append(append(dst, bytes.TrimSuffix(base, []byte("/"))...), '/')
	rest := p.segments
	for len(rest) > 0 && rest[0].normal < match.Fixed {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return dst
	}
	if p.lastDot < rest[0].start {
		return append(dst, p.raw[rest[0].start:]...)
	}
	for _, s := range rest {
		dst = append(append(dst, p.raw[s.start:s.end]...), '/')
	}
	if p.Normal[len(p.Normal)-1] != '/' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
