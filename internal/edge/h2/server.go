// Package h2 joins net/http's HTTP/2 to the pipeline, on both sides. Framing,
// flow control and the defences against floods are net/http's; TLS is done by
// the caller, so net/http sees only cleartext connections.
package h2

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

const (
	maxStreams = 250
	// The windows bound what a client can upload ahead of a slow origin. One
	// stalled stream leaves half of the connection's window to the others.
	streamWindow     = 1 << 20
	connectionWindow = 2 << 20
)

func onlyHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

// Server serves any number of clients' connections.
type Server struct {
	http     http.Server
	listener listener
}

type handlerKey struct{}

// NewServer returns a running server.
func NewServer() *Server {
	s := &Server{listener: listener{conns: make(chan net.Conn), closed: make(chan struct{})}}
	s.http = http.Server{
		Handler:           http.HandlerFunc(serve),
		Protocols:         onlyHTTP2(),
		ReadHeaderTimeout: message.HeadTimeout,
		IdleTimeout:       message.IdleTimeout,
		MaxHeaderBytes:    message.MaxHead + message.MaxTarget,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReadFrameSize:              16 << 10,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
		},
		DisableGeneralOptionsHandler: true,
		// What net/http logs is clients' mistakes, at a rate that they choose.
		ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, handlerKey{}, c.(*clientConn).handler)
		},
	}
	go func() { _ = s.http.Serve(&s.listener) }() // ends with Drain
	return s
}

// Serve takes over a connection on which HTTP/2 was agreed, and returns at once.
// It calls closed when the connection has been closed. The handler is called for
// many requests at a time.
func (s *Server) Serve(conn net.Conn, handler message.Handler, closed func()) {
	c := newClientConn(conn, handler, closed)
	select {
	case s.listener.conns <- c:
	case <-s.listener.closed:
		_ = c.Close()
	}
}

// Drain sends every client a GOAWAY, and returns when all have gone or ctx ends.
func (s *Server) Drain(ctx context.Context) error { return s.http.Shutdown(ctx) }

// listener gives net/http the connections that Serve is given.
type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	close(l.closed)
	return nil
}

func (*listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(netip.AddrPort{}) }

func serve(w http.ResponseWriter, r *http.Request) {
	handler := r.Context().Value(handlerKey{}).(message.Handler)
	x := newExchange(w, r)
	x.run(handler, r)
	if complete := x.release(); !complete {
		panic(http.ErrAbortHandler) // net/http's way to reset a stream
	}
}

func (x *exchange) run(handler message.Handler, r *http.Request) {
	// net/http would swallow a panic. It must end the worker, as on HTTP/1, with
	// the request's breadcrumb in place and no half-changed pool left in use.
	defer func() {
		if cause := recover(); cause != nil {
			go panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
			select {}
		}
	}()
	if failure := x.read(r); failure != nil {
		handler.Refuse(failure, x)
	} else {
		handler.Serve(&x.request, x)
	}
}

// read fills in the request from net/http's.
func (x *exchange) read(r *http.Request) *message.Failure {
	request := &x.request
	request.Version = message.HTTP2
	request.Method, request.Target, request.Host = view(r.Method), view(r.RequestURI), view(r.Host)
	request.Header = appendHeader(request.Header, r.Header)
	size := len(request.Target)
	for _, field := range request.Header {
		size += len(field.Name) + len(field.Value)
	}
	if len(request.Header) > message.MaxFields || size > message.MaxHead {
		return message.Refusal(message.HeadTooLarge, "the request head is over 64 KiB or 500 lines")
	}
	if !validMethod(r.Method) {
		return message.Refusal(message.BadRequest, "the method is malformed")
	}
	if failure := message.CheckTarget(request.Method, request.Target); failure != nil {
		return failure
	}
	request.AcceptsTrailers = request.Header.Has(message.TE, "trailers")
	request.Length = r.ContentLength
	declared := r.Header["Content-Length"]
	if request.SaysLength = len(declared) > 0; request.SaysLength {
		// net/http reads a malformed length as zero, and ignores a second one.
		if length, err := strconv.ParseUint(declared[0], 10, 63); err != nil || len(declared) > 1 || int64(length) != r.ContentLength {
			return message.Refusal(message.BadRequest, "Content-Length must be one number, and match the body")
		}
	}
	if request.Length != 0 {
		x.body.source, x.body.trailer, x.body.left = r.Body, &r.Trailer, r.ContentLength
		request.Body = &x.body
	}
	request.Header = request.Header.EndToEnd()
	return nil
}
