package match

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// transform returns what t makes of text, which is text itself if that is unchanged.
// URLEncode also leaves the bytes in kept alone.
func (s *Subject) transform(text []byte, t Transform, kept class) []byte {
	switch {
	case !s.spend(len(text)):
		return nil
	case t == Trim:
		return bytes.TrimSpace(text)
	case !t.mayChange(text):
		return text
	}
	mark := len(s.made)
	switch t {
	case Lowercase:
		s.made = appendCased(s.made, text, 'A', unicode.ToLower)
	case Uppercase:
		s.made = appendCased(s.made, text, 'a', unicode.ToUpper)
	case RemoveNulls:
		for _, c := range text {
			if c != 0 {
				s.made = append(s.made, c)
			}
		}
	case URLEncode:
		s.made = appendEscaped(s.made, text, unreserved|kept, false)
	case URLDecode:
		s.made = appendDecoded(s.made, text, ' ')
	}
	s.spend((len(s.made) - mark) * keepCost)
	return s.since(mark)
}

func (t Transform) mayChange(text []byte) bool {
	switch t {
	case Lowercase:
		return hasLetters(text, 'A')
	case Uppercase:
		return hasLetters(text, 'a')
	case RemoveNulls:
		return bytes.IndexByte(text, 0) >= 0
	case URLDecode:
		return bytes.IndexByte(text, '%') >= 0 || bytes.IndexByte(text, '+') >= 0
	}
	return true
}

// Text is searched and changed eight bytes at a time.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// letters sets the high bit of each byte that is one of the 26 from first. All must be ASCII.
func letters(word uint64, first byte) uint64 {
	return (word + uint64(0x80-first)*eachByte) &^ (word + uint64(0x80-first-26)*eachByte) & highBits
}

// hasLetters reports whether text has one of the 26 letters from first, or is not ASCII.
func hasLetters(text []byte, first byte) bool {
	for ; len(text) >= 8; text = text[8:] {
		if word := binary.LittleEndian.Uint64(text); word&highBits|letters(word, first) != 0 {
			return true
		}
	}
	for _, c := range text {
		if c-first < 26 || c >= utf8.RuneSelf {
			return true
		}
	}
	return false
}

// appendCased changes the case of the 26 letters from first, and of other scripts' by
// change. Bytes that are not UTF-8 stay.
func appendCased(dst, text []byte, first byte, change func(rune) rune) []byte {
	for len(text) > 0 {
		if len(text) >= 8 {
			if word := binary.LittleEndian.Uint64(text); word&highBits == 0 {
				dst, text = binary.LittleEndian.AppendUint64(dst, word^letters(word, first)>>2), text[8:]
				continue
			}
		}
		r, width := utf8.DecodeRune(text)
		switch c := text[0]; {
		case c-first < 26:
			dst = append(dst, c^0x20)
		case width == 1:
			dst = append(dst, c)
		default:
			dst = utf8.AppendRune(dst, change(r))
		}
		text = text[width:]
	}
	return dst
}
