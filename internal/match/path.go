package match

import "bytes"

// normalPath is a request's path in the forms that conditions and variables see.
type normalPath struct {
	// wide is decoded once, with dot segments and repeated slashes resolved. As in
	// routing, a backslash and an encoded slash separate segments, and what follows a
	// semicolon in one does not count. It is nil until it is needed.
	wide []byte
	// strict is the same by RFC 3986 alone. It is nil unless a dot segment and the wide
	// reading together have led somewhere else.
	strict []byte
	// spelt is resolved as strict is, and keeps the client's escapes.
	spelt []byte
}

// reading is a way to resolve a path.
type reading struct{ wide, decode bool }

func (s *Subject) rawPath() []byte {
	if mark := bytes.IndexByte(s.Target, '?'); mark >= 0 {
		return s.Target[:mark]
	}
	return s.Target
}

func (s *Subject) query() []byte {
	if mark := bytes.IndexByte(s.Target, '?'); mark >= 0 {
		return s.Target[mark+1:]
	}
	return nil
}

func (s *Subject) normalPath() *normalPath {
	if s.path.wide == nil {
		s.normalise()
	}
	return &s.path
}

func (s *Subject) normalise() {
	p, raw := &s.path, s.rawPath()
	if isNormal(raw) {
		p.wide, p.spelt = raw, raw
		return
	}
	var dots bool
	p.wide, dots = s.resolve(raw, reading{wide: true, decode: true})
	p.spelt, _ = s.resolve(raw, reading{})
	if dots {
		if strict, _ := s.resolve(raw, reading{decode: true}); !bytes.Equal(strict, p.wide) {
			p.strict = strict
		}
	}
}

func isNormal(raw []byte) bool {
	var last byte
	for _, c := range raw {
		if classes[c]&pathSyntax != 0 && (last == '/' || c != '/' && c != '.') {
			return false
		}
		last = c
	}
	return len(raw) > 0 && raw[0] == '/'
}

// resolve returns the path as it is read, and whether it had a dot segment.
func (s *Subject) resolve(raw []byte, as reading) (path []byte, dots bool) {
	mark := len(s.made)
	s.made = append(s.made, '/')
	starts := make([]int, 0, 32) // of the segments that stay, in made
	for more := true; more; {
		var segment []byte
		if segment, raw, more = cutSegment(raw, as.wide); as.wide {
			segment = withoutParameters(segment)
		}
		switch count := countDots(segment); {
		case len(segment) == 0:
		case count == 2 && len(starts) > 0:
			s.made, starts = s.made[:starts[len(starts)-1]], starts[:len(starts)-1]
			fallthrough
		case count > 0:
			dots = true
		default:
			if starts = append(starts, len(s.made)); as.decode {
				s.made = appendDecoded(s.made, segment, '+')
			} else {
				s.made = append(s.made, segment...)
			}
			if more {
				s.made = append(s.made, '/')
			}
		}
	}
	return s.since(mark), dots
}

// cutSegment cuts a path that is still encoded at its first separator.
func cutSegment(raw []byte, wide bool) (segment, rest []byte, found bool) {
	for i := 0; i < len(raw); {
		c, width := decodeByte(raw[i:])
		if raw[i] == '/' || wide && (c == '/' || c == '\\') {
			return raw[:i], raw[i+width:], true
		}
		i += width
	}
	return raw, nil, false
}

func withoutParameters(segment []byte) []byte {
	for i := 0; i < len(segment); {
		c, width := decodeByte(segment[i:])
		if c == ';' {
			return segment[:i]
		}
		i += width
	}
	return segment
}

// countDots returns 1 or 2 for a dot segment, however it is spelt, and else 0.
func countDots(segment []byte) (count int) {
	for len(segment) > 0 {
		c, width := decodeByte(segment)
		if count++; c != '.' || count > 2 {
			return 0
		}
		segment = segment[width:]
	}
	return count
}

// of returns the piece of a normal path that the part names.
func (p Part) of(path []byte) []byte {
	if p == Path {
		return path
	}
	name := path[bytes.LastIndexByte(path, '/')+1:]
	if p == FileName {
		return name
	}
	if dot := bytes.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot+1:]
	}
	return nil
}
