package h2

import (
	"io"
	"net/http"
	"net/textproto"
	"sync"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// view returns the bytes of s without copying. The pipeline never writes to the
// text of a message.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendHeader(header message.Header, from http.Header) message.Header {
	for name, values := range from {
		for _, value := range values {
			header = append(header, message.NewField(view(name), message.TrimSpace(view(value))))
		}
	}
	return header
}

// copyHeader adds the fields to a header of net/http's.
// All the text is copied into one string, as net/http may keep it.
func copyHeader(to http.Header, header message.Header) {
	text := make([]byte, 0, 1024)
	for _, field := range header {
		text = append(append(text, field.Name...), field.Value...)
	}
	rest, values := string(text), make([]string, len(header))
	for i, field := range header {
		nameEnd := len(field.Name)
		name := textproto.CanonicalMIMEHeaderKey(rest[:nameEnd])
		values[i], rest = rest[nameEnd:nameEnd+len(field.Value)], rest[nameEnd+len(field.Value):]
		if earlier := to[name]; earlier != nil {
			to[name] = append(earlier, values[i])
		} else {
			to[name] = values[i : i+1 : i+1]
		}
	}
}

const pieceSize = 32 << 10

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// body reads one of net/http's bodies as a message.Body.
type body struct {
	source io.ReadCloser
	// trailer is filled by net/http when the body ends.
	trailer *http.Header
	// left is how much of a declared length is still to come.
	left   int64
	buffer *[pieceSize]byte
	err    error
}

func (b *body) Next(wait bool) ([]byte, error) {
	if b.err == nil && !wait {
		return nil, sock.ErrWouldBlock
	}
	for b.err == nil {
		if b.buffer == nil {
			b.buffer = pieces.Get().(*[pieceSize]byte)
		}
		var n int
		if n, b.err = b.source.Read(b.buffer[:]); n == 0 {
			continue
		}
		// The other side may be HTTP/1, where a byte too many starts a new message.
		if b.left >= 0 && int64(n) > b.left {
			b.err = message.Refusal(message.BadRequest, "the body is longer than its Content-Length")
			break
		}
		if b.left > 0 {
			b.left -= int64(n)
		}
		return b.buffer[:n], nil
	}
	if b.err == io.EOF && b.left > 0 { //nolint:errorlint // never wrapped
		b.err = io.ErrUnexpectedEOF
	}
	return nil, b.err
}

func (b *body) Trailer() message.Header { return appendHeader(nil, *b.trailer).Trailers() }

func (b *body) release() {
	if b.buffer != nil {
		pieces.Put(b.buffer)
		b.buffer = nil
	}
}

func onlyHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true) // TLS, if any, is the caller's
	return protocols
}
