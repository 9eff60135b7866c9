package contract

import (
	"strings"
	"unicode/utf8"
	"unsafe"
)

// View returns text that shares the memory of bytes which do not change while it is in use.
func View(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// Text returns a header's value as a script sees it. One that is not UTF-8 is read as
// Latin-1, so that no byte is lost.
func Text(value string) string {
	if utf8.ValidString(value) {
		return value
	}
	var text strings.Builder
	for i := range len(value) {
		text.WriteRune(rune(value[i]))
	}
	return text.String()
}

// tidy returns a value that a script has written, as it is sent. HTTP/2 allows no space around one.
func tidy(value string) string { return strings.ToValidUTF8(strings.Trim(value, " \t"), "\uFFFD") }

func hasControl(text string, allowTab bool) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' && (c != '\t' || !allowTab) || c == 0x7f {
			return true
		}
	}
	return false
}

// escape percent-encodes the spaces in part of a URL, and what is not ASCII.
func escape(part string) string {
	const digits = "0123456789ABCDEF"
	var escaped []byte
	for i := range len(part) {
		switch c := part[i]; {
		case c == ' ' || c >= utf8.RuneSelf:
			if escaped == nil {
				escaped = append(make([]byte, 0, len(part)+16), part[:i]...)
			}
			escaped = append(escaped, '%', digits[c>>4], digits[c&15])
		case escaped != nil:
			escaped = append(escaped, c)
		}
	}
	if escaped == nil {
		return part
	}
	return string(escaped)
}
