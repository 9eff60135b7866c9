package spec

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// MaxVary is how many fields a stored response may vary by.
const MaxVary = 32

const acceptEncoding = "accept-encoding"

// Vary is the request fields that select a response: in lower case, and sorted.
type Vary []string

// ReadVary returns false for a response that no request selects. One that is encoded
// varies by Accept-Encoding, whether it says so or not.
func ReadVary(header message.Header) (Vary, bool) {
	var names Vary
	if slices.ContainsFunc(header, func(f message.Field) bool { return message.EqualFold(f.Name, "Content-Encoding") }) {
		names = append(names, acceptEncoding)
	}
	for item := range header.FindItems("Vary") {
		if bytes.ContainsAny(item, "* \t\";") {
			return nil, false
		}
		names = append(names, string(appendLower(nil, item)))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names, len(names) <= MaxVary
}

// Append appends what a request says in these fields. Two requests give the same text only
// if they mean the same. Cookies whose names start with ownCookie, unless it is empty, are
// left out.
func (v Vary) Append(dst []byte, request message.Header, ownCookie string) []byte {
	for _, name := range v {
		mark := len(dst)
		dst = append(dst, 0, 0, 0, 0)
		switch name {
		case acceptEncoding:
			dst = appendCodings(dst, request)
		case "accept-language":
			dst = appendLanguages(dst, request)
		case "cookie":
			dst = appendCookies(dst, request, ownCookie)
		default:
			dst = appendList(dst, request, name)
		}
		binary.LittleEndian.PutUint32(dst[mark:], uint32(len(dst)-mark))
	}
	return dst
}

// appendList joins a field's lines, with no space around commas. A field that is empty
// differs from one that is absent.
func appendList(dst []byte, request message.Header, name string) []byte {
	for i := range request {
		if !message.EqualFold(request[i].Name, name) {
			continue
		}
		for rest := request[i].Value; ; {
			end := itemEnd(rest)
			if dst = append(append(dst, message.TrimSpace(rest[:end])...), '\n'); end == len(rest) {
				break
			}
			rest = rest[end+1:]
		}
	}
	return dst
}

func appendCookies(dst []byte, request message.Header, own string) []byte {
	for i := range request {
		for rest := request[i].Value; request[i].Known == message.Cookie && len(rest) > 0; {
			var pair []byte
			pair, rest, _ = bytes.Cut(rest, []byte(";"))
			if pair = message.TrimSpace(pair); own == "" || !message.HasPrefixFold(pair, own) {
				dst = append(append(dst, pair...), '\n')
			}
		}
	}
	return dst
}

// appendLanguages keeps the order, which most origins take for a preference.
func appendLanguages(dst []byte, request message.Header) []byte {
	mark := len(dst)
	dst = appendList(dst, request, "accept-language")
	return appendLower(dst[:mark], dst[mark:])
}

// The codings that browsers offer.
const (
	gzip = 1 << iota
	brotli
	zstd
	deflate
)

// appendCodings appends the set of common codings that are acceptable, and then any other
// member as it is. Their order and weights are only preferences. Nor does deflate count
// beside gzip: see Selectable.
func appendCodings(dst []byte, request message.Header) []byte {
	mark, accepted, refused := len(dst), byte(0), byte(0)
	dst = append(dst, 0, 0)
	for i := range request {
		if !message.EqualFold(request[i].Name, acceptEncoding) {
			continue
		}
		for item := range items(request[i].Value) {
			if coding, usual := usualCoding(item); usual {
				accepted |= coding
				continue
			}
			name, weight, _ := bytes.Cut(item, []byte(";"))
			weight = message.TrimSpace(weight)
			zero := message.HasPrefixFold(weight, "q=0") && len(bytes.Trim(weight[2:], "0.")) == 0
			switch coding := codingOf(message.TrimSpace(name)); {
			case coding != 0 && zero:
				refused |= coding
			case coding != 0:
				accepted |= coding
			case zero || !message.EqualFold(message.TrimSpace(name), "identity"):
				dst = append(appendLower(dst, item), '\n')
			}
		}
	}
	if accepted&gzip != 0 && refused&gzip == 0 {
		accepted &^= deflate
	}
	if dst[mark] = accepted; len(dst) > mark+2 || accepted&refused != 0 {
		dst[mark+1] = refused
	}
	return dst
}

func codingOf(name []byte) byte {
	var lower [len("deflate") + 1]byte
	coding, _ := usualCoding(appendLower(lower[:0], name[:min(len(name), len(lower))]))
	return coding
}

// usualCoding knows only the spelling that browsers use.
func usualCoding(name []byte) (byte, bool) {
	switch string(name) {
	case "gzip":
		return gzip, true
	case "br":
		return brotli, true
	case "zstd":
		return zstd, true
	case "deflate":
		return deflate, true
	}
	return 0, false
}

// Selectable reports whether every request that Append takes for this one can decode the response.
func Selectable(request, response message.Header) bool {
	var class [2]byte
	return codingOf(response.Find("Content-Encoding")) != deflate || appendCodings(class[:0], request)[0]&deflate != 0
}
