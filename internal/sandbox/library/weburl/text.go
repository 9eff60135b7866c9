package weburl

import (
	"encoding/hex"
	"strings"
)

// What is escaped in each part of a URL, besides control bytes and all that is not ASCII.
const (
	fragmentSet     = " \"<>`"
	querySet        = ` "#<>`
	specialQuerySet = querySet + "'"
	pathSet         = querySet + "?^`{}"
	userinfoSet     = pathSet + `/:;=@[\]|`
	formSet         = userinfoSet + "$%&+,!'()~"
)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// EncodeForm escapes a name or a value for a query.
func EncodeForm(text string) string { return strings.ReplaceAll(escape(text, formSet), "%20", "+") }

// DecodeForm undoes EncodeForm. A bad escape stands for itself, and the result may be any bytes.
func DecodeForm(text string) string { return unescape(strings.ReplaceAll(text, "+", " ")) }

func escape(text, set string) string {
	const hexDigits = "0123456789ABCDEF"
	var escaped []byte
	done := 0
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || strings.IndexByte(set, c) >= 0 {
			escaped = append(append(escaped, text[done:i]...), '%', hexDigits[c>>4], hexDigits[c&15])
			done = i + 1
		}
	}
	return string(escaped) + text[done:]
}

func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if text[i] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(c[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		plain = append(plain, c[0])
	}
	return string(plain)
}

func dropBreaks(text string) string {
	for _, each := range []string{"\t", "\n", "\r"} {
		text = strings.ReplaceAll(text, each, "")
	}
	return text
}

// slashes turns backslashes into slashes, where the scheme takes one for the other.
func (u *URL) slashes(text string) string {
	if u.special() {
		return strings.ReplaceAll(text, `\`, "/")
	}
	return text
}

// cutBefore cuts text before the first of marks, or else at its end.
func cutBefore(text, marks string) (before, rest string) {
	if i := strings.IndexAny(text, marks); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func cutScheme(text string) (scheme, rest string) {
	scheme, rest, ok := strings.Cut(text, ":")
	if !ok || scheme == "" || !only(scheme[:1], letters) || !only(scheme, letters+digits+"+-.") {
		return "", text
	}
	return strings.ToLower(scheme), rest
}

// cutPort cuts text at the first colon that is not in brackets.
func cutPort(text string) (host, port string, found bool) {
	inside := false
	for i := range len(text) {
		if c := text[i]; c == '[' || c == ']' {
			inside = c == '['
		} else if c == ':' && !inside {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func only(text, set string) bool { return strings.TrimLeft(text, set) == "" }

// marked puts a mark before text, unless that is empty.
func marked(mark, text string) string {
	if text == "" {
		return ""
	}
	return mark + text
}
