package e2e

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// rawConn is either end of an HTTP/1 connection, driven byte by byte. Its methods
// stop the test at an error, so they belong on the test's own goroutine.
type rawConn struct {
	net.Conn
	t  *testing.T
	In *bufio.Reader
}

func newRawConn(t *testing.T, conn net.Conn) *rawConn {
	t.Cleanup(func() { _ = conn.Close() })
	testkit.Check(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return &rawConn{Conn: conn, t: t, In: bufio.NewReader(conn)}
}

// rawDial opens a plain client connection.
func rawDial(t *testing.T, address string) *rawConn {
	t.Helper()
	return newRawConn(t, dial(t, address))
}

// rawDialTLS opens a client connection, and completes its handshake.
func rawDialTLS(t *testing.T, address string, config *tls.Config) *rawConn {
	t.Helper()
	conn := tls.Client(dial(t, address), config)
	testkit.Check(t, conn.Handshake())
	return newRawConn(t, conn)
}

// send writes text as it is.
func (c *rawConn) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.Conn, text)
	testkit.Check(c.t, err)
}

// head reads a message's head, with its blank line.
func (c *rawConn) head() string {
	c.t.Helper()
	var head strings.Builder
	for {
		line, err := c.In.ReadString('\n')
		if head.WriteString(line); err != nil {
			c.t.Fatalf("after %q: %v", head.String(), err)
		}
		if line == "\r\n" {
			return head.String()
		}
	}
}

// expect reads exactly this text.
func (c *rawConn) expect(text string) {
	c.t.Helper()
	got := make([]byte, len(text))
	if n, err := io.ReadFull(c.In, got); err != nil || string(got) != text {
		c.t.Fatalf("read %q (%v), want %q", got[:n], err, text)
	}
}

// request reads a request's head. Its body is left to be read.
func (c *rawConn) request() *http.Request {
	c.t.Helper()
	request, err := http.ReadRequest(c.In)
	testkit.Check(c.t, err)
	return request
}

// response reads the head of the next answer, interim or final, to a request with this method.
func (c *rawConn) response(method string) *http.Response {
	c.t.Helper()
	response, err := http.ReadResponse(c.In, &http.Request{Method: method})
	testkit.Check(c.t, err)
	return response
}

// reply reads a whole answer to any request but a HEAD.
func (c *rawConn) reply() reply {
	c.t.Helper()
	return readReply(c.t, c.response(http.MethodGet), nil)
}

// ask sends a GET, and reads the answer.
func (c *rawConn) ask(host, target string) reply {
	c.t.Helper()
	c.send("GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
	return c.reply()
}

// rest waits for the peer to close or reset the connection, and returns what came first.
func (c *rawConn) rest() string {
	c.t.Helper()
	text, err := io.ReadAll(c.In)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection stays open after %q", text)
	}
	return string(text)
}

// reset aborts the connection.
func (c *rawConn) reset() {
	c.t.Helper()
	conn := c.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	testkit.Check(c.t, conn.(*net.TCPConn).SetLinger(0))
	testkit.Check(c.t, conn.Close())
}

// rawOrigin is an origin whose part the test plays, one connection at a time.
type rawOrigin struct {
	// URL is for the tenant file.
	URL string
	// Conns holds the connections that accept has not taken.
	Conns chan net.Conn
}

func newRawOrigin(t *testing.T) *rawOrigin {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	o := &rawOrigin{URL: "http://" + listener.Addr().String(), Conns: make(chan net.Conn, 1024)}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		defer close(o.Conns)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			o.Conns <- conn
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		for conn := range o.Conns {
			_ = conn.Close()
		}
		accepting.Wait()
	})
	return o
}

// accept waits for the edge's next connection, which ends with t.
func (o *rawOrigin) accept(t *testing.T) *rawConn {
	t.Helper()
	return newRawConn(t, testkit.Receive(t, "a connection to the origin", o.Conns))
}
