package h2

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

var errCancelled = errors.New("the stream was reset")

// exchange is one stream of a client's, and its message.Responder.
type exchange struct {
	conn    *ServerConn
	id      uint32
	request message.Request
	failure *message.Failure // why the request is refused, if it is
	body    requestBody

	// head is the encoded final head. It is held back until it is known whether it
	// ends the stream, as a gRPC error's must.
	head     []byte
	bodiless bool

	// The rest is guarded by the connection's lock.
	sendWindow       int64
	cancelled, ended bool
	// started says that its goroutine has, and answered that its head has been sent.
	started, answered bool
	opened            time.Duration // since epoch
	watcher           sock.Watcher
	// lastData locates the flags of the last DATA frame, while it is still pending.
	lastData  int
	lastBatch uint64
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange(c *ServerConn, id uint32) *exchange {
	x := exchanges.Get().(*exchange)
	x.conn, x.id, x.sendWindow, x.opened = c, id, c.initialWindow, time.Since(epoch)
	x.body.exchange, x.body.arrived.L, x.body.window.left = x, &c.mu, streamWindow
	return x
}

func (x *exchange) release() {
	*x = exchange{request: message.Request{Header: x.request.Header[:0]}, head: x.head[:0]}
	exchanges.Put(x)
}

func (x *exchange) run() {
	c := x.conn
	c.mu.Lock()
	cancelled := x.cancelled
	x.started = true
	c.mu.Unlock()
	switch {
	case cancelled:
	case x.failure != nil:
		c.handler.Refuse(x.failure, x)
	default:
		c.handler.Serve(&x.request, x)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch x.watcher = nil; {
	case x.cancelled:
	case !x.ended:
		c.reset(x.id, http2.ErrCodeInternal)
	case !x.body.ended:
		c.reset(x.id, http2.ErrCodeNo) // the answer is whole; the rest of the upload is not wanted
	}
	x.body.drop()
	x.body.giveBack()
	if c.running--; c.running == 0 {
		c.setDeadline()
		c.changed.Broadcast()
	}
	x.release()
}

func (x *exchange) Interim(response *message.Response) error {
	block := appendHead(nil, response)
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	if err := x.await(false); err != nil {
		return err
	}
	x.conn.writeBlock(x.id, block, false)
	x.conn.flush()
	return nil
}

func (x *exchange) Head(response *message.Response) error {
	x.head, x.bodiless = appendHead(x.head, response), message.Bodiless(&x.request, response.Status)
	return nil
}

// sendHead queues the head, if it is still held back.
func (x *exchange) sendHead(endStream bool) error {
	if len(x.head) == 0 && !x.cancelled {
		return nil
	}
	if err := x.await(false); err != nil {
		return err
	}
	x.conn.writeBlock(x.id, x.head, endStream)
	x.head, x.answered = x.head[:0], true
	return nil
}

// await waits for room in the output and, if window is set, in both windows.
func (x *exchange) await(window bool) error {
	c := x.conn
	blocked := func() bool {
		return !x.cancelled && (len(c.pending) >= bodyLimit || window && min(x.sendWindow, c.sendWindow) <= 0)
	}
	if blocked() {
		deadline, seen := time.Now().Add(c.stall), c.dataFrames
		timer := time.AfterFunc(c.stall, c.wake)
		defer timer.Stop()
		for ; blocked(); c.changed.Wait() {
			// A stream that waits only behind others has not been abandoned.
			if x.sendWindow > 0 && seen != c.dataFrames {
				deadline, seen = time.Now().Add(c.stall), c.dataFrames
				timer.Reset(c.stall)
			}
			if c.flush(); !time.Now().Before(deadline) {
				return os.ErrDeadlineExceeded
			}
		}
	}
	if x.cancelled {
		return errCancelled
	}
	return nil
}

func (c *ServerConn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed.Broadcast()
}

func (x *exchange) Write(piece []byte) error {
	if x.bodiless {
		return nil
	}
	c := x.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := x.sendHead(false); err != nil {
		return err
	}
	for len(piece) > 0 {
		if err := x.await(true); err != nil {
			return err
		}
		size := min(int64(len(piece)), frameSize, x.sendWindow, c.sendWindow)
		x.lastData, x.lastBatch = c.writeFrame(http2.FrameData, 0, x.id, piece[:size]), c.batch
		c.dataFrames++
		c.waste.earn()
		x.sendWindow, c.sendWindow, piece = x.sendWindow-size, c.sendWindow-size, piece[size:]
	}
	return nil
}

func (x *exchange) Flush() error {
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	defer x.conn.flush()
	return x.sendHead(false)
}

func (x *exchange) End(trailer message.Header) error {
	c := x.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	alone := len(x.head) > 0 && len(trailer) == 0
	if err := x.sendHead(alone); err != nil {
		return err
	}
	switch {
	case alone:
	case len(trailer) > 0:
		c.writeBlock(x.id, appendTrailer(nil, trailer), true)
	case x.lastData > 0 && x.lastBatch == c.batch:
		c.pending[x.lastData] |= byte(http2.FlagDataEndStream)
	default:
		c.writeFrame(http2.FrameData, http2.FlagDataEndStream, x.id, nil)
	}
	c.flush()
	x.ended = true
	c.resets.earn()
	x.closeIfDone()
	return nil
}

// closeIfDone frees the stream's place as soon as the client may count it free.
func (x *exchange) closeIfDone() {
	if x.ended && x.body.ended {
		delete(x.conn.open, x.id)
	}
}

// Abort sends what there is. run then resets the stream, as it has not ended.
func (x *exchange) Abort() { _ = x.Flush() }

func (x *exchange) Watch(w sock.Watcher) {
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	if x.watcher = w; w != nil && x.cancelled {
		w.Gone(true)
	}
}

func (*exchange) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errors.New("an HTTP/2 stream cannot switch protocols")
}
