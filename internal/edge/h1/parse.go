// Package h1 is HTTP/1.0 and 1.1 for both sides of the proxy.
//
// The parser is strict: a message whose framing two readers could take
// differently is refused, as RFC 9112 asks. The writer frames every message
// afresh, so no peer's framing reaches the other. Heads are slices of pooled
// buffers; an exchange allocates nothing, and an idle connection holds no buffer.
package h1

import (
	"bytes"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

func malformed(hint string) *message.Failure { return message.Refusal(message.BadRequest, hint) }

var errTooManyFields = message.Refusal(message.HeadTooLarge, "too many header lines")

// headEnd returns the length of the head at the start of data, or -1. The first
// searched bytes are known not to hold its end.
func headEnd(data []byte, searched int) int {
	for i := max(searched-2, 0); ; {
		next := bytes.IndexByte(data[i:], '\n')
		if next < 0 {
			return -1
		}
		i += next + 1
		if i < len(data) && data[i] == '\n' {
			return i + 1
		}
		if i+1 < len(data) && data[i] == '\r' && data[i+1] == '\n' {
			return i + 2
		}
	}
}

// cutLine splits off a line, and reports whether it ended in CRLF.
func cutLine(data []byte) (line, rest []byte, crlf bool) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		return data, nil, false
	}
	if end > 0 && data[end-1] == '\r' {
		return data[:end-1], data[end+1:], true
	}
	return data[:end], data[end+1:], false
}

// tokenLength returns the length of the token at the start of text.
func tokenLength(text []byte) int {
	for i, c := range text {
		if !httpguts.IsTokenRune(rune(c)) {
			return i
		}
	}
	return len(text)
}

func validValue(value []byte) bool {
	for _, c := range value {
		if c < ' ' && c != '\t' || c == 0x7f {
			return false
		}
	}
	return true
}

// parseFields appends the fields of a section that ends in an empty line.
// Origins may end lines with a bare LF; clients, being strict, may not.
func parseFields(header message.Header, section []byte, strict bool) (message.Header, *message.Failure) {
	for {
		line, rest, crlf := cutLine(section)
		if strict && !crlf {
			return header, malformed("lines must end in CRLF")
		}
		if len(line) == 0 {
			return header, nil
		}
		colon := tokenLength(line)
		if colon == 0 || colon == len(line) || line[colon] != ':' {
			return header, malformed("a header line must be a name, a colon and a value")
		}
		value := message.TrimSpace(line[colon+1:])
		if !validValue(value) {
			return header, malformed("a header value holds a control character")
		}
		if len(header) == message.MaxFields {
			return header, errTooManyFields
		}
		header, section = append(header, message.NewField(line[:colon], value)), rest
	}
}

func parseVersion(text []byte) (message.Version, *message.Failure) {
	if len(text) != len("HTTP/1.1") || string(text[:5]) != "HTTP/" || !digit(text[5]) || text[6] != '.' || !digit(text[7]) {
		return 0, malformed("the HTTP version is malformed")
	}
	switch {
	case text[5] != '1':
		return 0, message.Refusal(message.VersionNotSupported, "use HTTP/1.1, or HTTP/2 over TLS")
	case text[7] == '0':
		return message.HTTP10, nil
	}
	return message.HTTP11, nil
}

func digit(c byte) bool { return '0' <= c && c <= '9' }

// parseLength reads a number that is digits and nothing else.
func parseLength(text []byte, base int) (int64, bool) {
	n, err := strconv.ParseUint(string(text), base, 63)
	return int64(n), err == nil
}

// framing is what a head says about its own hop.
type framing struct {
	length    int64 // or message.UnknownLength
	chunked   bool
	close     bool // the connection ends with this message
	upgrading bool
}

// parseFraming reads the fields that say where a message and its connection end.
func parseFraming(header message.Header, version message.Version) (framing, *message.Failure) {
	f := framing{length: message.UnknownLength, close: version == message.HTTP10}
	coded, options := false, false
	for i := range header {
		switch header[i].Known {
		case message.ContentLength:
			length, ok := parseLength(header[i].Value, 10)
			if !ok || f.length != message.UnknownLength && f.length != length {
				return f, malformed("Content-Length must be one number")
			}
			f.length = length
		case message.TransferEncoding:
			coded = true
		case message.Connection:
			options = true
		default:
		}
	}
	if options {
		if failure := f.readOptions(header); failure != nil {
			return f, failure
		}
	}
	if !coded {
		return f, nil
	}
	if f.length != message.UnknownLength || version == message.HTTP10 {
		return f, malformed("Transfer-Encoding cannot go with Content-Length or HTTP/1.0")
	}
	f.chunked = true
	return f, checkCodings(header)
}

// maxOptions bounds the names in Connection, each of which costs a pass over the head.
const maxOptions = 32

// readOptions reads Connection, and marks the fields that it names as hop-by-hop.
func (f *framing) readOptions(header message.Header) *message.Failure {
	count, closing := 0, false
	for option := range header.Items(message.Connection) {
		switch count++; {
		case count > maxOptions:
			return malformed("Connection lists too many names")
		case message.EqualFold(option, "keep-alive"):
			f.close = closing
		case message.EqualFold(option, "close"):
			f.close, closing = true, true
		case message.EqualFold(option, "upgrade"):
			f.upgrading = true
		default:
			for i := range header {
				if removable(header[i].Known) && bytes.EqualFold(header[i].Name, option) {
					header[i].Known = message.HopByHop
				}
			}
		}
	}
	return nil
}

// removable reports whether Connection may name a field. It has no say over those
// that frame or route a message, or that a proxy in front vouches for.
func removable(name message.Name) bool {
	switch name {
	case message.Other, message.CacheControl, message.ContentType, message.Cookie, message.Date, message.Expires:
		return true
	default:
		return false
	}
}

func checkCodings(header message.Header) *message.Failure {
	lines, chunked, last := 0, 0, false
	for i := range header {
		if header[i].Known == message.TransferEncoding {
			lines++
		}
	}
	if lines == 1 && message.EqualFold(header.Get(message.TransferEncoding), "chunked") {
		return nil
	}
	codings := 0
	for coding := range header.Items(message.TransferEncoding) {
		codings++
		if last = message.EqualFold(coding, "chunked"); last {
			chunked++
		}
	}
	if last && chunked == 1 && codings > 1 {
		return message.Refusal(message.NotImplemented, "chunked is the only transfer coding")
	}
	return malformed("Transfer-Encoding must be chunked, once")
}
