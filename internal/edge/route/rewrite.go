package route

import "bytes"

// HasDots reports whether some origin could read a segment of the path as . or ..
func (p *Path) HasDots() bool { return p.lastDot >= 0 }

// Follows reports whether what follows the fixed part of a pattern starts with prefix,
// which is normalised. Nothing at all counts as a slash.
func (p *Path) Follows(match Match, prefix []byte) bool {
	return len(prefix) == 1 || match.Wildcard && bytes.HasPrefix(p.Normal[match.Fixed-1:], prefix)
}

// AppendFixed appends the part of the path that is fixed in its pattern, as the client
// spelt it, with no final slash.
func (p *Path) AppendFixed(dst []byte, match Match) []byte {
	for _, s := range p.segments {
		if s.normal < match.Fixed {
			dst = append(append(dst, '/'), p.raw[s.start:s.end]...)
		}
	}
	return dst
}

// AppendRest appends what follows a prefix that Follows has found, as the client spelt
// it but for dot segments.
func (p *Path) AppendRest(dst []byte, match Match, prefix []byte) []byte {
	if !match.Wildcard {
		return dst
	}
	cut := match.Fixed - 1 + len(prefix)
	if prefix[len(prefix)-1] != '/' {
		// The prefix ends within a segment, or with it.
		within := p.segments[0]
		for _, s := range p.segments {
			if s.normal < cut {
				within = s
			}
		}
		start := within.start
		for range cut - within.normal {
			_, width := decode(p.raw[start:])
			start += width
		}
		dst = append(dst, p.raw[start:within.end]...)
		slash := bytes.IndexByte(p.Normal[cut:], '/')
		if slash < 0 {
			return dst
		}
		return p.AppendRewritten(dst, nil, Match{Wildcard: true, Fixed: cut + slash + 1})
	}
	mark := len(dst)
	dst = p.AppendRewritten(dst, nil, Match{Wildcard: true, Fixed: cut})
	return append(dst[:mark], dst[mark+1:]...)
}

// Fixed returns the fixed part of the pattern that a path has met, with no final slash.
func Fixed(p *Path, match Match) []byte { return bytes.TrimSuffix(p.Normal[:match.Fixed], []byte("/")) }

// AppendUnder appends a path that has no dot segments, put under base. Where it starts with
// the segments of fixed, base replaces those.
func (p *Path) AppendUnder(dst, base, fixed []byte) []byte {
	rest, within := bytes.CutPrefix(p.Normal, fixed)
	switch {
	case within && len(rest) == 0:
		return append(dst, base...)
	case within && rest[0] == '/':
		return p.AppendRewritten(dst, base, Match{Wildcard: true, Fixed: len(fixed) + 1})
	}
	return p.AppendRewritten(dst, base, Match{Wildcard: true, Fixed: 1})
}
