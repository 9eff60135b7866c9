package h1

import (
	"errors"
	"math"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// Handler serves the requests of one connection.
type Handler interface {
	message.Handler
	// Keeps reports whether the request is to be served here at all.
	Keeps(*message.Request) bool
	// Moves reports whether a draining connection that is idle can be served elsewhere.
	Moves() bool
}

// ServerConn is a client's connection.
type ServerConn struct {
	stream sock.Stream
	in     reader

	mu             sync.Mutex
	idle, draining bool
	// A draining connection waits for a request for patience. If it then cannot
	// move, it waits once more, for lastPatience.
	patience, lastPatience time.Duration
}

// NewServerConn takes over stream. Its input begins with buffered, which is
// copied and is at most message.MaxHead long.
func NewServerConn(stream sock.Stream, buffered []byte) *ServerConn {
	c := &ServerConn{stream: stream}
	c.in.source = &c.stream
	if len(buffered) > 0 {
		c.in.buffer = getBuffer(len(buffered) > smallBuffer)
		c.in.end = copy(c.in.buffer, buffered)
	}
	stream.SetWriteStall(message.ClientStall)
	return c
}

// Serve answers requests until the connection ends, and closes it. If the handler
// does not keep a request, Serve leaves the connection open and returns its
// unread input, which starts with that request. It also leaves open a draining
// connection that moves while idle, and then returns input that is empty but not nil.
func (c *ServerConn) Serve(handler Handler) (unread []byte) {
	defer c.in.release()
	for {
		size, failure := c.awaitHead()
		if size == stayedIdle && handler.Moves() {
			return []byte{}
		} else if size == stayedIdle && c.waitOnceMore() {
			continue
		}
		if size <= 0 && failure == nil {
			_ = c.stream.Close()
			return nil
		}
		x := newExchange(c)
		if failure == nil {
			failure = x.parse(c.in.unread()[:size])
		}
		switch {
		case failure != nil:
			x.closing = true
			handler.Refuse(failure, x)
		case handler.Keeps(&x.request):
			c.in.take(size)
			c.in.pinned = true
			handler.Serve(&x.request, x)
		default:
			x.release()
			return slices.Clone(c.in.unread())
		}
		unfinished := failure != nil || !x.body.done.Load()
		closing := x.closing || !x.ended || unfinished
		x.release()
		c.in.unpin()
		if closing {
			c.close(unfinished || len(c.in.unread()) > 0)
			return nil
		}
	}
}

const stayedIdle = -1

// awaitHead returns the length of the next head, once it is all buffered, or
// stayedIdle. With neither those nor a failure, the connection is over.
func (c *ServerConn) awaitHead() (int, *message.Failure) {
	for searched, skipped, timed := 0, 0, false; ; {
		if blank := blankLines(c.in.unread()); blank > 0 {
			c.in.take(blank)
			searched, skipped = 0, skipped+blank
		}
		unread := c.in.unread()
		if size := headEnd(unread, searched); size >= 0 {
			return size, nil
		}
		if searched = len(unread); searched+skipped >= message.MaxHead {
			return 0, oversized(unread)
		}
		// Some clients send an empty line after a body. It starts no request.
		if searched == 0 && skipped <= len("\r\n") {
			c.setIdle(true)
			err := c.in.fill(true)
			if c.setIdle(false); errors.Is(err, os.ErrDeadlineExceeded) {
				// On a busy worker, a timer can overtake the news of a request.
				if !c.stream.Quiet(true) {
					continue
				} else if c.isDraining() {
					return stayedIdle, nil
				}
			}
			if err != nil {
				return 0, nil
			}
			timed = false
			continue
		}
		if !timed {
			c.stream.ReadWithin(message.HeadTimeout)
			timed = true
		}
		if err := c.in.fill(true); errors.Is(err, os.ErrDeadlineExceeded) && searched > 0 {
			return 0, message.ErrHeadTimeout
		} else if err != nil {
			return 0, nil
		}
	}
}

func (c *ServerConn) setIdle(idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle = idle; idle && c.draining {
		c.stream.ReadWithin(c.patience)
	} else if idle {
		c.stream.ReadWithin(message.IdleTimeout)
	}
}

// Drain makes the connection close after its current request, or after its next:
// the response tells the client so. One that stays idle moves after moveAfter, or
// where it cannot, closes after closeAfter.
func (c *ServerConn) Drain(moveAfter, closeAfter time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining, c.patience, c.lastPatience = true, moveAfter, closeAfter-moveAfter; c.idle {
		c.stream.ReadWithin(moveAfter)
	}
}

func (c *ServerConn) waitOnceMore() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.patience, c.lastPatience = c.lastPatience, 0
	return c.patience > 0
}

func (c *ServerConn) isDraining() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining
}

func (c *ServerConn) close(linger bool) {
	if c.in.release(); linger {
		c.stream.Linger(math.MaxInt64)
	} else {
		_ = c.stream.Close()
	}
}

// requestBody is a body that the handler may read from a second goroutine. It
// has no deadline of its own: the handler interrupts it.
type requestBody struct {
	body
	conn *sock.Conn

	mu                   sync.Mutex
	started, interrupted bool
}

// Next implements message.Body.
func (b *requestBody) Next(wait bool) ([]byte, error) {
	b.mu.Lock()
	interrupted := b.interrupted
	if !b.started && !interrupted {
		b.started = true
		_ = b.conn.SetReadDeadline(time.Time{})
	}
	b.mu.Unlock()
	if interrupted {
		return nil, net.ErrClosed
	}
	return b.body.Next(wait)
}

// Whole implements message.RequestBody.
func (b *requestBody) Whole() ([]byte, bool) {
	if b.started || b.state != counted || int64(len(b.in.unread())) < b.left {
		return nil, false
	}
	whole, _ := b.body.Next(false)
	return whole, true
}

// Interrupt implements message.RequestBody.
func (b *requestBody) Interrupt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.interrupted = true
	b.conn.ReadWithin(0)
}
