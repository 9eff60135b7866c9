package rig

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Protocol is how a client reaches the edge.
type Protocol int

// The protocols.
const (
	HTTP1 Protocol = iota
	HTTP1TLS
	HTTP2
)

// maxAnswer is how much of a body a client reads.
const maxAnswer = 4 << 10

// errUnsent is a request that its connection refused before writing any of it.
var errUnsent = errors.New("the connection took no more requests")

// conn is one connection. It never dials again, and never sends a request twice.
type conn struct {
	opened time.Time
	socket *net.TCPConn
	// stream and reader are for HTTP/1, and h2 for HTTP/2.
	stream net.Conn
	reader *bufio.Reader
	h2     *http.ClientConn
	// spent says that the server has asked to end the connection.
	spent bool
}

func (c *Client) dial(ctx context.Context, edge Edge) (*conn, error) {
	address, dialer := edge.HTTPS, net.Dialer{KeepAlive: -1}
	if c.Protocol == HTTP1 {
		address = edge.HTTP
	}
	if c.From != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(c.From)}
	}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	made := &conn{socket: socket.(*net.TCPConn), stream: socket}
	// X25519 is the key exchange that every proxy has. An attacker has no roots, and checks nothing.
	config := &tls.Config{ServerName: c.Hosts[0], RootCAs: c.Roots, InsecureSkipVerify: c.Roots == nil, CurvePreferences: []tls.CurveID{tls.X25519}}
	switch c.Protocol {
	case HTTP1TLS:
		secure := tls.Client(socket, config)
		made.stream, err = secure, secure.HandshakeContext(ctx)
	case HTTP2:
		transport := &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return socket, nil },
			TLSClientConfig: config, Protocols: new(http.Protocols), DisableCompression: true,
		}
		transport.Protocols.SetHTTP2(true)
		made.h2, err = transport.NewClientConn(ctx, "https", address)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return made, nil
}

// usable is the look that a browser takes at an idle connection before it sends on it.
func (c *conn) usable() bool {
	if c.spent || c.h2 != nil && c.h2.Available() == 0 {
		return false
	}
	poll := []unix.PollFd{{Events: unix.POLLRDHUP}}
	if c.h2 == nil {
		poll[0].Events |= unix.POLLIN // HTTP/1 says nothing unasked but farewell
	}
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		poll[0].Fd = int32(fd)
		for {
			if _, err := unix.Poll(poll, 0); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
	return err == nil && poll[0].Revents == 0
}

func (c *conn) get(ctx context.Context, host, path string) (status int, body string, err error) {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	response, err := c.send(ctx, host, path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	c.spent = response.Close
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, string(text), err
}

func (c *conn) send(ctx context.Context, host, path string) (*http.Response, error) {
	if c.h2 == nil {
		if _, err := fmt.Fprintf(c.stream, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host); err != nil {
			return nil, err
		}
		if c.reader == nil {
			c.reader = bufio.NewReader(c.stream)
		}
		return http.ReadResponse(c.reader, nil)
	}
	var wrote atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+host+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.h2.RoundTrip(request)
	if err != nil && !wrote.Load() && ctx.Err() == nil {
		err = errUnsent
	}
	return response, err
}

func (c *conn) source() string { return c.socket.LocalAddr().(*net.TCPAddr).IP.String() }

func (c *conn) close() {
	_ = c.socket.Close()
	if c.h2 != nil {
		_ = c.h2.Close()
	}
}

// reason words a failure without its addresses, so that like failures read alike.
func reason(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.EPIPE):
		return "connection closed"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return err.Error()
}
