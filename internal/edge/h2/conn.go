package h2

import (
	"net"
	"runtime"
	"sync"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// gatherLimit is how much output may wait for company before a writer must wait.
const gatherLimit = 64 << 10

var gathered = sync.Pool{New: func() any { return new([]byte) }}

// clientConn gathers frames into few writes. net/http flushes whenever it has no
// next frame at hand, which is after each HEADERS and each DATA: two TLS records
// and two system calls for one small response.
type clientConn struct {
	net.Conn
	handler message.Handler
	closed  func()

	mu      sync.Mutex
	changed sync.Cond
	pending *[]byte
	sending bool // a goroutine is in send, and will take pending
	closing bool
	err     error
}

func newClientConn(conn net.Conn, handler message.Handler, closed func()) *clientConn {
	c := &clientConn{Conn: conn, handler: handler, closed: closed}
	c.changed.L = &c.mu
	return c
}

// Write queues p. A failure to send is reported by a later Write.
func (c *clientConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && c.pending != nil && len(*c.pending) >= gatherLimit {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.pending == nil {
		c.pending = gathered.Get().(*[]byte)
	}
	if *c.pending = append(*c.pending, p...); !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

func (c *clientConn) send() {
	runtime.Gosched() // every stream that can make progress adds its frames first
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending != nil {
		batch := c.pending
		c.pending = nil
		c.mu.Unlock()
		_, err := c.Conn.Write(*batch)
		*batch = (*batch)[:0]
		gathered.Put(batch)
		c.mu.Lock()
		if err != nil {
			c.err, c.pending = err, nil
		}
		c.changed.Broadcast()
	}
	c.sending = false
	c.changed.Broadcast()
}

// Close sends what is queued, then closes the connection.
func (c *clientConn) Close() error {
	c.mu.Lock()
	if c.closing {
		c.mu.Unlock()
		return net.ErrClosed
	}
	for c.closing = true; c.sending; {
		c.changed.Wait()
	}
	c.err = net.ErrClosed
	c.mu.Unlock()
	defer c.closed()
	return c.Conn.Close()
}
