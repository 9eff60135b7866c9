package match

// class is a set of bytes.
type class uint8

const (
	unreserved class = 1 << iota
	// inSegment stand for themselves in a path's segment, to every origin.
	inSegment
	// inValue do so in a parameter's value, and inName in its name.
	inValue
	inName
	// inURL may be in a path, a query or a fragment, where some have a meaning.
	inURL
	inHost
	// pathSyntax may make a path other than normal.
	pathSyntax
	slash
)

var classes = func() (table [256]class) {
	add := func(to class, members string) {
		for _, c := range []byte(members) {
			table[c] |= to
		}
	}
	const anywhere = unreserved | inSegment | inValue | inName | inURL
	add(anywhere|inHost, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._")
	add(anywhere, "~")
	add(inSegment|inValue|inName|inURL, "!$()*,:@")
	add(inSegment|inURL, "&'+")
	add(inSegment|inValue|inURL, "=")
	add(inValue|inName|inURL, "/?")
	add(inURL, ";[]")
	add(pathSyntax, `/.%\;`)
	add(slash, "/")
	return table
}()

// appendEscaped percent-encodes the bytes that are not in safe. Where the text is
// encoded already, its escapes stay.
func appendEscaped(dst, text []byte, safe class, encoded bool) []byte {
	const digits = "0123456789ABCDEF"
	for i, c := range text {
		if classes[c]&safe != 0 || encoded && isEscape(text[i:]) {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

func isEscape(text []byte) bool {
	return text[0] == '%' && len(text) >= 3 && unhex(text[1])|unhex(text[2]) < 16
}

func unhex(c byte) byte {
	switch {
	case c-'0' < 10:
		return c - '0'
	case (c|0x20)-'a' < 6:
		return (c | 0x20) - 'a' + 10
	}
	return 0xff
}

// decodeByte returns the first byte that text spells, and how many bytes spell it. A
// percent sign that starts no escape stands for itself.
func decodeByte(text []byte) (c byte, width int) {
	if isEscape(text) {
		return unhex(text[1])<<4 | unhex(text[2]), 3
	}
	return text[0], 1
}

// appendDecoded decodes once, and writes plus for each plus sign.
func appendDecoded(dst, text []byte, plus byte) []byte {
	for len(text) > 0 {
		c, width := decodeByte(text)
		if text[0] == '+' {
			c = plus
		}
		dst, text = append(dst, c), text[width:]
	}
	return dst
}

// DecodePath decodes text as a request's path is decoded.
func DecodePath(text string) string { return string(appendDecoded(nil, []byte(text), '+')) }

// equalFold compares text, in any letter case, with ASCII in lower case.
func equalFold(text []byte, lower string) bool {
	if len(text) != len(lower) {
		return false
	}
	for i, c := range text {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		if c != lower[i] {
			return false
		}
	}
	return true
}
