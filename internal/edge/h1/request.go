package h1

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// parseRequestLine sets the method, target and version, and the host where the
// target is a whole URL.
func parseRequestLine(request *message.Request, line []byte) (failure *message.Failure) {
	first, last := tokenLength(line), bytes.LastIndexByte(line, ' ')
	if first == 0 || last <= first || line[first] != ' ' {
		return malformed("the request line must be a method, a path and a version")
	}
	if request.Version, failure = parseVersion(line[last+1:]); failure != nil {
		return failure
	}
	request.Method, request.Target, request.Host = line[:first], line[first+1:last], nil
	if message.HasPrefixFold(request.Target, "http://") || message.HasPrefixFold(request.Target, "https://") {
		request.URL = request.Target
		_, rest, _ := bytes.Cut(request.Target, []byte("://"))
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		if request.Host, request.Target = rest[:end], rest[end:]; !bytes.HasPrefix(request.Target, []byte("/")) {
			request.Target = append([]byte("/"), request.Target...)
		}
	}
	return message.CheckTarget(request.Method, request.Target)
}

// parseRequest fills request from a whole head, reusing the room in its Header.
// It leaves head as it was.
func parseRequest(request *message.Request, head []byte) (f framing, failure *message.Failure) {
	*request = message.Request{Header: request.Header[:0], Version: message.HTTP11}
	line, section, crlf := cutLine(head)
	if !crlf {
		return f, malformed("lines must end in CRLF")
	}
	if failure = parseRequestLine(request, line); failure != nil {
		return f, failure
	}
	if request.Header, failure = parseFields(request.Header, section, true); failure != nil {
		return f, failure
	}
	if f, failure = parseFraming(request.Header, request.Version); failure != nil {
		return f, failure
	}
	if failure = readHopFields(request, f); failure != nil {
		return f, failure
	}
	if request.SaysLength = f.length != message.UnknownLength; request.SaysLength || f.chunked {
		request.Length = f.length
	}
	request.ExpectsContinue = request.ExpectsContinue && request.Length != 0
	request.Header, request.Hop = request.Header.Split()
	return f, nil
}

func readHopFields(request *message.Request, f framing) *message.Failure {
	modern, hosts, lengths := request.Version == message.HTTP11, 0, 0
	for i := range request.Header {
		switch value := request.Header[i].Value; request.Header[i].Known {
		case message.Host:
			if hosts++; request.Host == nil {
				request.Host = value
			}
		case message.ContentLength:
			lengths++
		case message.Expect:
			if len(value) == 0 { // how some libraries say that they expect nothing
				continue
			}
			if !message.EqualFold(value, "100-continue") {
				return message.ErrExpectation
			}
			request.ExpectsContinue = modern
		case message.TE:
			request.AcceptsTrailers = request.Header[i:i+1].Has(message.TE, "trailers") || request.AcceptsTrailers
		case message.Upgrade:
			// A switch to HTTP/2 would carry later requests past the routes.
			if modern && f.upgrading && f.length <= 0 && !f.chunked && !offersHTTP(request.Header[i:i+1]) {
				request.Upgrade = value
			}
		default:
		}
	}
	switch {
	case hosts > 1 || hosts == 0 && modern:
		return malformed("a request needs one Host")
	case lengths > 1:
		return malformed("Content-Length must be one number")
	}
	return nil
}

func offersHTTP(header message.Header) bool {
	for protocol := range header.Items(message.Upgrade) {
		if message.HasPrefixFold(protocol, "h2") || message.HasPrefixFold(protocol, "http/") || message.HasPrefixFold(protocol, "tls/") {
			return true
		}
	}
	return false
}

// oversized explains a head that has reached the limit without ending.
func oversized(data []byte) *message.Failure {
	if bytes.IndexByte(data, '\n') < 0 {
		return message.ErrTargetTooLong
	}
	return message.Refusal(message.HeadTooLarge, "the request head is over 64 KiB")
}

// blankLines returns the length of the empty lines that may precede a request.
func blankLines(data []byte) (n int) {
	for len(data) >= n+2 && data[n] == '\r' && data[n+1] == '\n' {
		n += 2
	}
	return n
}

// PeekHost finds the authority of the request that data starts, reading no
// further than it must. With neither a host nor a failure, more data is needed.
// For a head that the server accepts, the two agree on the host.
func PeekHost(data []byte) ([]byte, *message.Failure) {
	var request message.Request
	for rest, lines := data[blankLines(data):], 0; ; lines++ {
		line, next, _ := cutLine(rest)
		switch first := lines == 0; {
		case lines > message.MaxFields+1:
			return nil, errTooManyFields
		case next == nil && first && !plausible(line):
			return nil, malformed("this is not an HTTP request; is it TLS on the plain port?")
		case next == nil && len(data) >= message.MaxHead:
			return nil, oversized(data)
		case next == nil:
			return nil, nil
		case first:
			if failure := parseRequestLine(&request, line); failure != nil || request.Host != nil {
				return request.Host, failure
			}
		case len(line) == 0 && request.Version == message.HTTP10:
			return line, nil
		case len(line) == 0:
			return nil, malformed("a request needs one Host")
		case message.HasPrefixFold(line, "host:"):
			return message.TrimSpace(line[len("host:"):]), nil
		}
		rest = next
	}
}

// plausible reports whether start could be the start of a request line.
func plausible(start []byte) bool {
	method := tokenLength(start)
	return method == len(start) || method > 0 && start[method] == ' ' || string(start) == "\r"
}
