package h2_test

import (
	"bytes"
	"io"
	"net"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

type handler func(*message.Request, message.Responder)

func (h handler) Serve(request *message.Request, client message.Responder) { h(request, client) }

func (handler) Refuse(failure *message.Failure, client message.Responder) {
	answer(client, failure.Cause.Status(), nil)
}

func answer(client message.Responder, status int, body []byte) {
	_ = client.Head(&message.Response{Status: status, Length: message.UnknownLength})
	if len(body) == 0 || client.Write(body) == nil {
		_ = client.End(nil)
	}
}

// echo answers with the request's body, once it has it all.
func echo(request *message.Request, client message.Responder) {
	var body []byte
	for request.Body != nil {
		piece, err := request.Body.Next(true)
		if body = append(body, piece...); err == io.EOF { //nolint:errorlint // never wrapped
			break
		} else if err != nil {
			return
		}
	}
	answer(client, 200, body)
}

// departure is a sock.Watcher that can be waited for.
type departure chan struct{}

func (d departure) Gone(bool) { close(d) }

// hold keeps a request until its client leaves.
func hold(_ *message.Request, client message.Responder) {
	gone := make(departure)
	client.Watch(gone)
	<-gone
}

// peer is a client that speaks in frames.
type peer struct {
	*http2.Framer
	t      testing.TB
	conn   *net.TCPConn
	server *h2.ServerConn
	served chan struct{}
}

func connect(t testing.TB, h handler, settings ...http2.Setting) *peer {
	t.Helper()
	conn, fd := testkit.Connection(t)
	socket, err := sock.Adopt(fd)
	testkit.Check(t, err)
	p := &peer{Framer: http2.NewFramer(conn, conn), t: t, conn: conn, served: make(chan struct{})}
	p.ReadMetaHeaders, p.server = hpack.NewDecoder(4096, nil), h2.NewServerConn(sock.NewStream(socket, nil))
	go func() {
		p.server.Serve(h)
		close(p.served)
	}()
	t.Cleanup(func() {
		_ = conn.SetLinger(0)
		_ = conn.Close()
		testkit.Receive(t, "the server to let go of the connection", p.served)
	})
	_, err = io.WriteString(conn, http2.ClientPreface)
	testkit.Check(t, err)
	testkit.Check(t, p.WriteSettings(settings...))
	return p
}

func block(fields ...string) []byte {
	var encoded bytes.Buffer
	encoder := hpack.NewEncoder(&encoded)
	for i := 0; i < len(fields); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1], Sensitive: true})
	}
	return encoded.Bytes()
}

func requestBlock(fields ...string) []byte {
	return block(append([]string{":method", "POST", ":scheme", "https", ":authority", "a.test", ":path", "/"}, fields...)...)
}

func (p *peer) request(id uint32, end bool, fields ...string) {
	p.t.Helper()
	rest := requestBlock(fields...)
	cut := func() (fragment []byte) {
		size := min(len(rest), 16<<10)
		fragment, rest = rest[:size], rest[size:]
		return fragment
	}
	first := cut()
	testkit.Check(p.t, p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: end, EndHeaders: len(rest) == 0}))
	for len(rest) > 0 {
		fragment := cut()
		testkit.Check(p.t, p.WriteContinuation(id, len(rest) == 0, fragment))
	}
}

// next returns the next frame of one type. Only housekeeping may come before it.
func next[F http2.Frame](p *peer) F {
	p.t.Helper()
	for {
		frame, err := p.ReadFrame()
		testkit.Check(p.t, err)
		if wanted, ok := frame.(F); ok {
			return wanted
		}
		if kind := frame.Header().Type; kind != http2.FrameSettings && kind != http2.FrameWindowUpdate {
			p.t.Fatalf("got %v, want a %T", frame, *new(F))
		}
	}
}

// sync returns once the server has acted on all that was sent, and has sent nothing else.
func (p *peer) sync() {
	p.t.Helper()
	testkit.Check(p.t, p.WritePing(false, [8]byte{}))
	next[*http2.PingFrame](p)
}

func (p *peer) expectReset(code http2.ErrCode) {
	p.t.Helper()
	if got := next[*http2.RSTStreamFrame](p).ErrCode; got != code {
		p.t.Errorf("reset with %v, want %v", got, code)
	}
}
