package h2

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Stream is one request to an origin. Its methods are those of h1.ClientConn.
type Stream struct {
	conn    *ClientConn
	another func() *ClientConn
	ctx     context.Context
	cancel  context.CancelCauseFunc

	upload     *outbox
	writeStall time.Duration
	heads      chan head
	body       body

	mu       sync.Mutex
	deadline time.Time
	moved    chan struct{} // the deadline changed
	timer    *time.Timer   // runs only while a read of the body waits
	waiting  bool
}

// head is a response, or the reason for none.
type head struct {
	response *http.Response
	err      error
}

// NewStream returns a stream for which the caller has called Reserve. If the origin
// turns it away unprocessed, as one does that is closing the connection, it moves
// to the reserved connection that another returns, unless that is nil.
func (c *ClientConn) NewStream(another func() *ClientConn) *Stream {
	s := &Stream{conn: c, another: another, heads: make(chan head, 8), moved: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	meter.Hold(originWindow)
	return s
}

// targetURL returns a URL that net/http sends as exactly target.
func targetURL(scheme, host, target string) *url.URL {
	u := &url.URL{Scheme: scheme, Host: host}
	u.Opaque, u.RawQuery, u.ForceQuery = strings.Cut(target, "?")
	if strings.HasPrefix(u.Opaque, "//") {
		// This would be taken for a whole URL. Made one, it loses its scheme and host again.
		u.Opaque = "//" + host + u.Opaque
	}
	return u
}

// WriteHead sends the request's head.
func (s *Stream) WriteHead(request *message.Request) {
	out := &http.Request{
		Method:        string(request.Method),
		URL:           targetURL(s.conn.scheme, string(request.Host), string(request.Target)),
		Header:        http.Header{"User-Agent": nil},
		ContentLength: request.Length,
	}
	copyHeader(out.Header, request.Header)
	if request.EdgeID != "" {
		out.Header.Set(wire.EdgeIDHeader, request.EdgeID)
	}
	if request.AcceptsTrailers {
		out.Header.Set("Te", "trailers")
	}
	if request.ExpectsContinue {
		out.Header.Set("Expect", "100-continue")
	}
	if request.Length != 0 {
		s.upload = newOutbox()
		s.upload.attach(out)
	}
	ctx := httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			// This runs in the connection's one reader, so a slow client is not
			// waited for: it only misses a hint. The last place is the final head's.
			if len(s.heads) < cap(s.heads)-1 {
				s.heads <- head{response: &http.Response{StatusCode: status, Header: http.Header(header)}}
			}
			return nil
		},
	})
	go func() {
		response, err := s.roundTrip(out.WithContext(ctx))
		if err == nil {
			context.AfterFunc(s.ctx, func() { _ = response.Body.Close() })
		}
		s.heads <- head{response, err}
	}()
}

// maxMoves bounds the times that one stream moves to another connection.
const maxMoves = 5

func (s *Stream) roundTrip(request *http.Request) (*http.Response, error) {
	if s.upload != nil {
		defer s.upload.settle()
	}
	for conn, moves := s.conn, 0; ; moves++ {
		response, err := conn.send(request)
		if err == nil || moves == maxMoves || !unprocessed(err) {
			return response, err
		}
		if request = request.WithContext(request.Context()); s.upload != nil && !s.upload.attach(request) {
			return nil, err
		}
		if conn = s.another(); conn == nil {
			return nil, err
		}
	}
}

// unprocessed reports whether err promises that the origin did nothing with a
// request (RFC 9113, section 8.7). net/http exports none of these errors.
func unprocessed(err error) bool {
	text := err.Error()
	return text == "http2: client conn not usable" ||
		text == "http2: client conn could not be established" ||
		text == "http2: Transport received Server's graceful shutdown GOAWAY" ||
		strings.HasPrefix(text, "stream error: ") && strings.HasSuffix(text, "; REFUSED_STREAM; received from peer")
}

// WriteBody sends a piece of the request's body.
func (s *Stream) WriteBody(piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	if s.writeStall > 0 {
		timer := time.AfterFunc(s.writeStall, func() { s.abort(os.ErrDeadlineExceeded) })
		defer timer.Stop()
	}
	return s.upload.write(piece)
}

// SetWriteStall bounds each WriteBody. Zero is no limit.
func (s *Stream) SetWriteStall(d time.Duration) { s.writeStall = d }

// Flush does nothing: what is written is sent.
func (*Stream) Flush() error { return nil }

// EndBody finishes the request.
func (s *Stream) EndBody(trailer message.Header) error {
	if s.upload == nil {
		return nil
	}
	fields := http.Header{}
	copyHeader(fields, trailer)
	s.upload.finish(fields)
	return nil
}

// ReadWithin bounds, from now, the wait for the response's next head or piece.
func (s *Stream) ReadWithin(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline = time.Now().Add(d); s.waiting {
		s.timer.Reset(d)
	}
	select {
	case s.moved <- struct{}{}:
	default:
	}
}

// ReadResponse returns the next head. After a timeout it can be called again.
func (s *Stream) ReadResponse(request *message.Request) (*message.Response, error) {
	for {
		s.mu.Lock()
		left := time.Until(s.deadline)
		s.mu.Unlock()
		select {
		case <-s.moved:
		case <-time.After(left):
			return nil, os.ErrDeadlineExceeded
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case h := <-s.heads:
			if h.err != nil {
				return nil, h.err
			}
			return s.accept(request, h.response)
		}
	}
}

func (s *Stream) accept(request *message.Request, from *http.Response) (*message.Response, error) {
	response := &message.Response{Status: from.StatusCode, Length: message.UnknownLength}
	response.Header = appendHeader(nil, from.Header).EndToEnd()
	if from.Body != nil {
		s.body = body{source: from.Body, trailer: &from.Trailer, left: message.UnknownLength}
	}
	switch {
	case response.Status < 100 || response.Status > 999 || response.Status == http.StatusSwitchingProtocols:
		return nil, message.Refusal(message.BadResponse, "the status is out of range")
	case response.Status < 200:
	case from.ContentLength == 0 && response.Header.IsGRPC() && from.Header["Grpc-Status"] != nil:
		// The head is the call's whole outcome, even where a server has added a length.
		s.body.err = io.EOF
	case from.Header["Content-Length"] == nil:
		if from.ContentLength == 0 {
			// The head ended the stream, and must reach the client as one frame.
			s.body.err = io.EOF
		}
	case message.Bodiless(request, response.Status):
		response.Length, s.body.err = from.ContentLength, io.EOF
	case !response.Header.IsGRPC(): // whose trailer could not follow a counted HTTP/1 body
		response.Length, s.body.left = from.ContentLength, from.ContentLength
	}
	return response, nil
}

// Body returns the final response's body.
func (s *Stream) Body() message.Body { return responseBody{s} }

type responseBody struct{ *Stream }

func (b responseBody) Next(wait bool) ([]byte, error) {
	if wait {
		b.setWaiting(true)
		defer b.setWaiting(false)
	}
	piece, err := b.body.Next(wait)
	if err != nil && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return piece, err
}

func (b responseBody) Trailer() message.Header { return b.body.Trailer() }

func (s *Stream) setWaiting(waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.waiting = waiting; {
	case !waiting:
		s.timer.Stop()
	case s.timer == nil:
		s.timer = time.AfterFunc(time.Until(s.deadline), func() { s.abort(os.ErrDeadlineExceeded) })
	default:
		s.timer.Reset(time.Until(s.deadline))
	}
}

func (s *Stream) abort(cause error) {
	s.cancel(cause)
	if s.upload != nil {
		s.upload.abort(cause)
	}
}

// Cancel resets the stream, from any goroutine, once WriteHead has returned.
func (s *Stream) Cancel() { s.abort(net.ErrClosed) }

// Finish ends the exchange, and is called once. It reports false, as a stream is never used twice.
func (s *Stream) Finish() bool {
	s.Cancel()
	s.body.release()
	meter.Free(originWindow)
	return false
}
