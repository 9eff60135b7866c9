// Package h2 is HTTP/2 for both sides of the proxy.
//
// Clients are served by a connection loop of its own, on x/net/http2's framer and
// HPACK. One goroutine reads, each request has another, and output from all of
// them leaves in shared writes. An idle connection holds one goroutine and no
// buffer. Origins are reached through net/http.
package h2

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// The protocol's own numbers.
const (
	frameSize     = 16 << 10
	defaultWindow = 1<<16 - 1
	maxWindow     = 1<<31 - 1
	maxStreamID   = 1<<31 - 1
	tableSize     = 4096
)

const (
	maxStreams = 250
	// maxHeaderList is message.MaxHead as HPACK counts it.
	maxHeaderList = message.MaxHead + 32*message.MaxFields
	// The windows bound what a client can upload ahead of a slow origin. One
	// stalled stream leaves most of the connection's window to the others.
	streamWindow     = 1 << 20
	connectionWindow = 3 << 20
	// drainGrace is how long a client has to acknowledge a first GOAWAY.
	drainGrace = time.Second
)

// ServerConn is a client's connection.
type ServerConn struct {
	stream  sock.Stream
	handler message.Handler
	// accountant is the handler, if that is one.
	accountant Accountant
	decoder    *hpack.Decoder
	stall      time.Duration // how long a response may make no progress

	// mu guards the rest, and all of each exchange that the reader can reach.
	mu sync.Mutex
	// changed is signalled when a window or the output has gained room, or an
	// exchange has ended.
	changed sync.Cond
	output

	open    map[uint32]*exchange
	running int // handlers, which can outlast their streams
	lastID  uint32
	resets  resets
	waste   waste

	dataFrames    uint64 // queued so far
	sendWindow    int64
	initialWindow int64 // of each new stream's sendWindow
	receive       inflow

	greeted  bool // the client's SETTINGS have come
	draining bool // the first GOAWAY is sent
	closed   bool // and the last: no more streams are taken
}

// NewServerConn takes over a stream on which HTTP/2 was agreed.
func NewServerConn(stream sock.Stream) *ServerConn {
	c := &ServerConn{
		stream: stream, stall: message.ClientStall, decoder: hpack.NewDecoder(tableSize, nil), open: map[uint32]*exchange{},
		sendWindow: defaultWindow, initialWindow: defaultWindow, receive: inflow{left: connectionWindow},
	}
	c.changed.L = &c.mu
	stream.SetWriteStall(message.ClientStall)
	stream.ReadWithin(message.HeadTimeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeSettings()
	c.writeNumber(http2.FrameWindowUpdate, 0, connectionWindow-defaultWindow)
	return c
}

// Serve answers requests until the connection ends, and closes it. It returns once
// every call to the handler has, of which there are many at a time.
func (c *ServerConn) Serve(handler message.Handler) {
	c.handler = handler
	c.accountant, _ = handler.(Accountant)
	err := c.read()
	code := http2.ErrCodeNo
	if violation, ok := errors.AsType[http2.ConnectionError](err); ok {
		code = http2.ErrCode(violation)
	} else if errors.Is(err, http2.ErrFrameTooLarge) {
		code = http2.ErrCodeFrameSize
	}
	c.mu.Lock()
	if !c.closed || code != http2.ErrCodeNo {
		c.closed = true
		c.writeGoAway(c.lastID, code)
	}
	for _, x := range c.open {
		c.cancel(x)
	}
	c.report(1)
	for c.running > 0 || c.sending {
		c.changed.Wait()
	}
	c.mu.Unlock()
	c.stream.Linger(2 * connectionWindow) // more is a flood that has ignored its GOAWAY
}

// input is what reading needs. A connection borrows one only while bytes are unread.
type input struct {
	stream sock.Stream
	wait   bool
	// taken counts the bytes read since the current frame began, with those then buffered.
	taken  int
	buffer *bufio.Reader
	framer *http2.Framer
}

var inputs = sync.Pool{New: func() any {
	in := new(input)
	in.buffer = bufio.NewReaderSize(in, frameSize)
	in.framer = http2.NewFramer(nil, in.buffer)
	in.framer.SetMaxReadFrameSize(frameSize)
	in.framer.SetReuseFrames()
	in.framer.MaxHeaderListSize = maxHeaderList
	return in
}}

func (in *input) Read(p []byte) (int, error) {
	if in.wait && in.taken > maxBlock {
		return 0, errCalmDown
	}
	for {
		n, err := in.stream.Read(p)
		if in.taken += n; !in.wait || !errors.Is(err, sock.ErrWouldBlock) {
			return n, err
		}
		if err := in.stream.AwaitRead(); err != nil {
			return 0, err
		}
	}
}

// read returns what ended the connection. An input that met it is not used again.
func (c *ServerConn) read() error {
	for first := true; ; first = false {
		in := inputs.Get().(*input)
		in.stream, in.framer.ReadMetaHeaders = c.stream, c.decoder
		if first {
			if err := in.readPreface(); err != nil {
				return err
			}
		}
		if err := c.readAvailable(in); !errors.Is(err, sock.ErrWouldBlock) {
			return err
		}
		in.stream, in.framer.ReadMetaHeaders = sock.Stream{}, nil
		inputs.Put(in)
		c.mu.Lock()
		c.report(1)
		c.mu.Unlock()
		if err := c.stream.AwaitRead(); err != nil {
			return err
		}
	}
}

func (in *input) readPreface() error {
	in.wait, in.taken = true, 0
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(in.buffer, preface); err != nil {
		return err
	}
	if string(preface) != http2.ClientPreface {
		return errProtocol
	}
	return nil
}

// readAvailable handles frames until no other has begun to arrive.
func (c *ServerConn) readAvailable(in *input) error {
	for {
		in.wait = false
		if _, err := in.buffer.Peek(1); err != nil {
			return err
		}
		in.wait, in.taken = true, in.buffer.Buffered()
		header, err := in.framer.ReadFrameHeader()
		if err != nil {
			return err
		}
		frame, err := in.framer.ReadFrameForHeader(header)
		if err = c.handle(header, frame, in.taken-in.buffer.Buffered()-frameHeader, err); err != nil {
			return err
		}
	}
}

// drainPing is the payload of the PING behind a first GOAWAY.
var drainPing = [8]byte{'d', 'r', 'a', 'i', 'n', 'i', 'n', 'g'}

// Drain asks the client to go elsewhere. Requests that it sent before it heard are
// served, and the connection closes after the last.
func (c *ServerConn) Drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastID != 0 {
		c.goAway()
		return
	}
	// Many clients give up on a connection that ends before its first request.
	time.AfterFunc(drainGrace, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.goAway()
	})
}

func (c *ServerConn) goAway() {
	if c.draining || c.closed {
		return
	}
	c.draining = true
	c.writeGoAway(maxStreamID, http2.ErrCodeNo)
	c.writeFrame(http2.FramePing, 0, 0, drainPing[:])
	time.AfterFunc(drainGrace, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stopTaking()
	})
}

func (c *ServerConn) stopTaking() {
	if !c.closed {
		c.closed = true
		c.writeGoAway(c.lastID, http2.ErrCodeNo)
		c.setDeadline()
	}
}

// setDeadline bounds the reader's wait. While requests run, their own deadlines do.
func (c *ServerConn) setDeadline() {
	switch {
	case c.running > 0:
		_ = c.stream.SetReadDeadline(time.Time{})
	case c.closed:
		c.stream.ReadWithin(0)
	default:
		c.stream.ReadWithin(message.IdleTimeout)
	}
}
