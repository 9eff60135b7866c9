package h1

import (
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// exchange is one request on a ServerConn, and its message.Responder.
type exchange struct {
	conn    *ServerConn
	request message.Request
	body    requestBody
	out     writer

	closing  bool // the connection ends with this exchange
	bodiless bool
	ended    bool // the whole response was sent
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange(c *ServerConn) *exchange {
	x := exchanges.Get().(*exchange)
	x.conn, x.out.sink, x.body.conn = c, &c.stream, c.stream.Conn
	x.request.Version = message.HTTP11
	return x
}

func (x *exchange) release() {
	x.out.release()
	*x = exchange{request: message.Request{Header: x.request.Header[:0]}}
	exchanges.Put(x)
}

func (x *exchange) parse(head []byte) *message.Failure {
	f, failure := parseRequest(&x.request, head)
	if failure != nil {
		return failure
	}
	x.closing, f.length = f.close, x.request.Length
	if x.body.reset(&x.conn.in, f); f.length != 0 {
		x.request.Body = &x.body
	}
	return nil
}

func (x *exchange) Interim(response *message.Response) error {
	if x.request.Version == message.HTTP10 {
		return nil
	}
	x.out.pending = append(appendStatus(x.out.room(), response), "\r\n"...)
	return x.out.flush()
}

func (x *exchange) Head(response *message.Response) error {
	out := appendStatus(x.out.room(), response)
	x.bodiless = message.Bodiless(&x.request, response.Status)
	x.closing = x.closing || !x.body.done.Load() || x.conn.isDraining()
	switch {
	case response.Length != message.UnknownLength && response.Status != 204:
		out = appendLength(out, response.Length)
	case x.bodiless:
	case x.request.Version == message.HTTP10:
		x.closing = true
	default:
		out, x.out.chunked = append(out, "Transfer-Encoding: chunked\r\n"...), true
	}
	if x.closing {
		out = append(out, "Connection: close\r\n"...)
	} else if x.request.Version == message.HTTP10 {
		out = append(out, "Connection: keep-alive\r\n"...)
	}
	out = append(out, "\r\n"...)
	x.out.pending = out
	return nil
}

func (x *exchange) Write(piece []byte) error {
	if x.bodiless {
		return nil
	}
	return x.out.body(piece)
}

func (x *exchange) Flush() error { return x.out.flush() }

func (x *exchange) End(trailer message.Header) error {
	if x.closing {
		x.conn.stream.Cork()
	}
	err := x.out.end(trailer)
	x.ended = err == nil
	return err
}

func (x *exchange) Abort() {
	// A counted or chunked body shows that it was cut short. One that ends with
	// the connection would look whole.
	if x.out.flush() != nil || x.request.Version == message.HTTP10 {
		x.conn.stream.Reset()
	}
}

// Leave makes this response the connection's last, and has it say so. It precedes Head.
func (x *exchange) Leave() { x.closing = true }

func (x *exchange) Watch(w sock.Watcher) { x.conn.stream.Watch(w) }

func (x *exchange) Switch(response *message.Response) (message.Tunnel, error) {
	x.out.pending = append(appendUpgrade(appendStatus(x.out.room(), response), response.Upgrade), "\r\n"...)
	x.closing = true
	x.body.reset(&x.conn.in, framing{length: message.UnknownLength})
	_ = x.conn.stream.SetReadDeadline(time.Time{})
	return message.Tunnel{In: &x.body.body, Out: x.conn.stream}, x.out.flush()
}
