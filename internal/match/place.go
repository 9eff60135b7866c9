package match

import (
	"bytes"
	"net/netip"
	"strings"
)

// appendValue appends a variable's value so that it is only data in this place.
func (p Place) appendValue(dst, value []byte, of *piece, s *Subject) []byte {
	switch p {
	case InPath:
		switch of.part {
		case Path:
			// Everything in a client's path may be in one, and it has no question mark.
			return appendEscaped(dst, value, inURL, true)
		case QueryParam:
			value = s.transform(value, URLDecode, 0)
		}
		return appendEscaped(dst, value, inSegment, false)
	case InQuery:
		safe := inName
		if of.inValue {
			safe = inValue
		} else if of.part == Query {
			return appendEscaped(dst, value, inURL, true)
		}
		if of.part == QueryParam {
			value = s.transform(value, URLDecode, 0)
		}
		return appendEscaped(dst, value, safe, false)
	case InFragment:
		return appendEscaped(dst, value, inURL, of.part == Path || of.part == Query || of.part == URL || of.part == QueryParam)
	case InHost:
		if of.part == Host && len(value) == len(s.Host) {
			return s.appendHost(dst)
		}
		for i := 0; i < len(value) && classes[value[i]]&inHost != 0; i++ {
			dst = append(dst, value[i])
		}
		return dst
	}
	for _, c := range value {
		switch {
		case c == '\t':
			dst = append(dst, ' ')
		case c >= ' ' && c != 0x7f:
			dst = append(dst, c)
		}
	}
	return dst
}

// tidy removes what variables and literals have made together, and neither may. It may
// write into text.
func (t *Text) tidy(text []byte, s *Subject) []byte {
	first := t.pieces[0].literal
	switch t.place {
	case InPath:
		text = withoutDotSegments(text)
		slashes := len(text) - len(bytes.TrimLeft(text, "/"))
		if slashes > 0 && len(first) > 0 {
			slashes--
		}
		return text[slashes:]
	case InQuery:
		return bytes.Trim(text, "&")
	case InHost:
		if text = bytes.TrimLeft(text, "."); len(text) == 0 || text[0] == ':' {
			return append(s.appendHost(nil), text...)
		}
	case InHeader:
		// A value that is appended to another may be meant to start with a space.
		if text = bytes.TrimRight(text, " \t"); len(first) == 0 {
			return trimBlanks(text)
		}
	}
	return text
}

// withoutDotSegments drops, in place, whatever some origin could take for a dot segment.
func withoutDotSegments(path []byte) []byte {
	kept := path[:0]
	for len(path) > 0 {
		segment, rest, _ := cutSegment(path, true)
		switch whole := path[:len(path)-len(rest)]; {
		case countDots(withoutParameters(segment)) == 0:
			kept = append(kept, whole...)
		case whole[len(whole)-1] == '/' && len(kept) > 0 && kept[len(kept)-1] != '/':
			kept = append(kept, '/') // an encoded slash before it is no stand-in for this one
		}
		path = rest
	}
	return kept
}

// isAuthority takes an x for a variable, which may stand for a port.
func isAuthority(text string) bool {
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		if port := text[colon+1:]; port == "" || len(port) > 5 || strings.Trim(port, "0123456789x") != "" {
			return false
		}
		text = text[:colon]
	}
	if inner, ok := strings.CutPrefix(text, "["); ok {
		address, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		return err == nil && address.Is6() && address.Zone() == "" && strings.HasSuffix(inner, "]")
	}
	for _, c := range []byte(text) {
		if classes[c]&inHost == 0 {
			return false
		}
	}
	return text != ""
}
