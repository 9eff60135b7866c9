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
// a backslash and an encoded slash both separate segments, and "..;x" climbs as
// ".." does. The zero value is ready, and a Path can be reused.
type Path struct {
	// Normal starts with a slash, and is valid until the next Parse.
	Normal   []byte
	raw      []byte
	segments []segment
	// lastDot is the offset in raw of the last dot segment, or -1.
	lastDot int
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
	p.raw, p.lastDot = raw, -1
	p.Normal, p.segments = append(p.Normal[:0], '/'), p.segments[:0]
	current := segment{normal: 1}
	for i := 0; i < len(raw); {
		c, width := decode(raw[i:])
		if c == '/' || c == '\\' {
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
	if len(text) == 0 {
		return false
	}
	if text[0] == '.' {
		name, _, _ := bytes.Cut(text, []byte(";"))
		if up := string(name) == ".."; up || len(name) == 1 {
			p.lastDot = s.start
			if last := len(p.segments) - 1; up && last >= 0 {
				s, p.segments = p.segments[last], p.segments[:last]
			}
			p.Normal = p.Normal[:s.normal]
			return false
		}
	}
	p.segments = append(p.segments, s)
	return true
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
