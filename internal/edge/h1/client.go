package h1

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// ClientConn is a connection to an origin. One goroutine may write the request
// while another reads the response.
type ClientConn struct {
	sock.Stream
	// KeepAlive is how long the origin last said that it keeps an idle
	// connection, or zero.
	KeepAlive time.Duration

	in       reader
	out      writer
	response message.Response
	body     body
	reusable bool
}

// NewClientConn takes over stream.
func NewClientConn(stream sock.Stream) *ClientConn {
	c := &ClientConn{Stream: stream}
	c.in.source, c.out.sink = &c.Stream, &c.Stream
	return c
}

// WriteHead starts a request. Nothing is sent until Flush or EndBody.
func (c *ClientConn) WriteHead(request *message.Request) {
	out := append(append(append(c.out.room(), request.Method...), ' '), request.Target...)
	out = appendFields(appendField(append(out, " HTTP/1.1\r\n"...), "Host", request.Host), request.Header)
	if request.EdgeID != "" {
		out = append(append(append(out, wire.EdgeIDHeader+": "...), request.EdgeID...), "\r\n"...)
	}
	if c.out.chunked = request.Length == message.UnknownLength; c.out.chunked {
		out = append(out, "Transfer-Encoding: chunked\r\n"...)
	} else if request.Length > 0 || request.SaysLength {
		out = appendLength(out, request.Length)
	}
	if request.ExpectsContinue {
		out = append(out, "Expect: 100-continue\r\n"...)
	}
	if request.Upgrade != nil {
		out = appendUpgrade(out, request.Upgrade)
	} else if request.AcceptsTrailers {
		out = append(out, "Connection: TE\r\nTE: trailers\r\n"...)
	}
	out = append(out, "\r\n"...)
	c.out.pending = out
	c.reusable = false
}

// WriteBody writes a piece of the request's body.
func (c *ClientConn) WriteBody(piece []byte) error { return c.out.body(piece) }

// Flush sends what has been written.
func (c *ClientConn) Flush() error { return c.out.flush() }

// EndBody finishes the request and sends it.
func (c *ClientConn) EndBody(trailer message.Header) error { return c.out.end(trailer) }

// ReadResponse returns the next head, interim or final, which is valid until the
// next call or Finish. A response that breaks the protocol, or stops part way
// through its head, is a *message.Failure. After a timeout it can be called again.
func (c *ClientConn) ReadResponse(request *message.Request) (*message.Response, error) {
	c.in.unpin()
	for searched := 0; ; {
		unread := c.in.unread()
		if size := headEnd(unread, searched); size >= 0 {
			c.in.pinned = true
			if failure := c.parse(c.in.take(size), request); failure != nil {
				return nil, &message.Failure{Cause: message.BadResponse, Err: errors.New(failure.Hint)}
			}
			return &c.response, nil
		}
		if searched = len(unread); searched >= message.MaxHead {
			return nil, message.Refusal(message.ResponseHeadTooLarge, "the response head is over 64 KiB")
		}
		if err := c.in.fill(true); errors.Is(err, io.EOF) && searched > 0 {
			return nil, &message.Failure{Cause: message.ResponseIncomplete, Err: io.ErrUnexpectedEOF}
		} else if err != nil {
			return nil, err
		}
	}
}

func (c *ClientConn) parse(head []byte, request *message.Request) *message.Failure {
	line, section, _ := cutLine(head)
	const statusEnd = len("HTTP/1.1 200")
	if len(line) < statusEnd || line[8] != ' ' || len(line) > statusEnd && line[statusEnd] != ' ' || !validValue(line) {
		return malformed("the status line is malformed")
	}
	version, failure := parseVersion(line[:8])
	status, ok := parseLength(line[9:statusEnd], 10)
	if failure != nil || !ok || status < 100 {
		return malformed("the status line is malformed")
	}
	header, failure := parseFields(c.response.Header[:0], section, false)
	if failure != nil {
		return failure
	}
	f, failure := parseFraming(header, version)
	if failure != nil {
		return failure
	}
	c.response = message.Response{Status: int(status), Reason: message.TrimSpace(line[statusEnd:]), Length: f.length}
	c.readKeepAlive(header)
	switch {
	case status == 101:
		if c.response.Upgrade = header.Get(message.Upgrade); request.Upgrade == nil || c.response.Upgrade == nil || offersHTTP(header) {
			return malformed("the origin switched to a protocol that was not asked for")
		}
		f = framing{length: message.UnknownLength}
	case message.Bodiless(request, int(status)):
		f.length, f.chunked = 0, false
	}
	c.response.Header = header.EndToEnd()
	c.body.reset(&c.in, f)
	c.reusable = !f.close && status >= 200 && c.body.state != untilClose
	return nil
}

func (c *ClientConn) readKeepAlive(header message.Header) {
	for parameter := range header.Items(message.KeepAlive) {
		if name, value, _ := bytes.Cut(parameter, []byte("=")); message.EqualFold(name, "timeout") {
			if seconds, ok := parseLength(value, 10); ok {
				c.KeepAlive = max(time.Duration(min(seconds, 3600))*time.Second, 1)
			}
		}
	}
}

// Body returns the last response's body. After a 101 it is all that the origin sends.
func (c *ClientConn) Body() message.Body { return &c.body }

// Cancel closes the connection at once, from any goroutine.
func (c *ClientConn) Cancel() { _ = c.Conn.Close() }

// Finish ends the exchange, once no other goroutine is in it, and reports whether
// the response has left the connection fit for another.
func (c *ClientConn) Finish() bool {
	reusable := c.reusable && c.body.done.Load() && len(c.in.unread()) == 0
	c.in.release()
	c.out.release()
	if reusable && c.TLS != nil {
		// Surplus bytes could be waiting, decrypted, where the socket cannot show them.
		reusable = errors.Is(c.in.fill(false), sock.ErrWouldBlock)
		c.in.release()
	}
	return reusable
}
