package h2

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// ClientConn is a connection to an origin, which many requests of one tenant share. Its
// goroutines therefore keep the label of the request that opened it.
type ClientConn struct {
	*http.ClientConn
	scheme string
	// reserved counts the streams that have been promised and not yet opened.
	reserved atomic.Int64
	socket   *listening
}

// originWindow is how far an origin can send ahead of a slow client.
const originWindow = 256 << 10

// silentAfter is how long a connection that has been asked something, and has said
// nothing at all since, goes on taking streams. It may be dead, and a PING cannot
// ask: gRPC servers hang up on clients that send them.
const silentAfter = 5 * time.Second

// listening is a connection that knows how long it has been left without a word.
type listening struct {
	net.Conn
	// asked is when the first request since the last read was sent.
	asked atomic.Pointer[time.Time]
}

func (l *listening) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.asked.Store(nil)
	return n, err
}

func (l *listening) silent() bool {
	asked := l.asked.Load()
	return asked != nil && time.Since(*asked) > silentAfter
}

var errNoRoom = errors.New("the connection takes no more streams")

// Reserve promises room for one stream. net/http's own reservations are not used:
// once they outnumber a limit that the origin announces later, they wait for each
// other for ever.
func (c *ClientConn) Reserve() error {
	// A connection that closed before its first stream still claims to have room.
	if c.reserved.Add(1) > int64(c.Available()) || c.Err() != nil || c.socket.silent() {
		c.reserved.Add(-1)
		return errNoRoom
	}
	return nil
}

// send uses up a reservation.
func (c *ClientConn) send(request *http.Request) (*http.Response, error) {
	opened := sync.OnceFunc(func() { c.reserved.Add(-1) })
	defer opened()
	c.socket.asked.CompareAndSwap(nil, new(time.Now()))
	return c.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{WroteHeaders: opened})))
}

// NewClientConn takes over a connection to an origin that speaks HTTP/2.
func NewClientConn(conn net.Conn, secure bool) (*ClientConn, error) {
	socket := &listening{Conn: conn}
	transport := &http.Transport{
		Protocols:              onlyHTTP2(),
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: message.MaxHead,
		// The connection's window is left wide: one slow client must hold up only its own stream.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: originWindow},
	}
	inner, err := transport.NewClientConn(context.Background(), "http", "origin:80")
	if err != nil {
		return nil, err
	}
	if secure {
		return &ClientConn{ClientConn: inner, scheme: "https", socket: socket}, nil
	}
	return &ClientConn{ClientConn: inner, scheme: "http", socket: socket}, nil
}
