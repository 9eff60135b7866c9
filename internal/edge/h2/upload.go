package h2

import (
	"io"
	"sync"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

var chunks = sync.Pool{New: meter.Buffer[[frameSize]byte]}

// requestBody is what a client has uploaded on one stream and the handler has yet
// to read. The windows bound it. The connection's lock guards it.
type requestBody struct {
	exchange *exchange
	arrived  sync.Cond
	window   inflow
	queue    [][]byte // of chunks, all full but the last
	lent     []byte   // the chunk that the handler has
	// expected is how much of a declared length is still to come, or negative.
	expected int64
	trailer  message.Header

	started bool // the handler has read
	ended   bool // the client has sent it all
	dropped bool // the handler will read no more
}

func (b *requestBody) onData(f *http2.DataFrame) error {
	data, c := f.Data(), b.exchange.conn
	switch {
	case b.ended:
		return streamError(http2.ErrCodeStreamClosed)
	case !b.window.take(int(f.Length)):
		return errStreamFlowControl
	case b.expected >= 0 && (int64(len(data)) > b.expected || f.StreamEnded() && int64(len(data)) < b.expected):
		// The origin may speak HTTP/1, where a byte too many starts a new request.
		return streamError(http2.ErrCodeProtocol)
	case b.expected >= 0:
		b.expected -= int64(len(data))
	}
	c.refund(f.StreamID, &b.window, int(f.Length)-len(data))
	if b.dropped {
		c.refund(0, &c.receive, len(data))
	} else {
		b.store(data)
	}
	b.note(f.StreamEnded())
	return nil
}

func (b *requestBody) store(data []byte) {
	for len(data) > 0 {
		if len(b.queue) == 0 || len(b.queue[len(b.queue)-1]) == frameSize {
			b.queue = append(b.queue, chunks.Get().(*[frameSize]byte)[:0])
			b.exchange.conn.hold(frameSize)
		}
		last := &b.queue[len(b.queue)-1]
		size := min(len(data), frameSize-len(*last))
		*last, data = append(*last, data[:size]...), data[size:]
	}
}

func (b *requestBody) onTrailer(f *http2.MetaHeadersFrame) error {
	if b.ended {
		return streamError(http2.ErrCodeStreamClosed)
	}
	if !f.StreamEnded() || f.Truncated || len(f.PseudoFields()) > 0 || b.expected > 0 {
		return streamError(http2.ErrCodeProtocol)
	}
	b.trailer = appendFields(nil, f.Fields).Trailers()
	b.note(true)
	return nil
}

func (b *requestBody) note(ended bool) {
	b.ended = ended
	b.exchange.closeIfDone()
	b.arrived.Broadcast()
}

// Next implements message.Body.
func (b *requestBody) Next(wait bool) ([]byte, error) {
	b.arrived.L.Lock()
	defer b.arrived.L.Unlock()
	b.started = true
	for b.giveBack(); len(b.queue) == 0; b.arrived.Wait() {
		switch {
		case b.dropped:
			return nil, errCancelled
		case b.ended:
			return nil, io.EOF
		case !wait:
			return nil, sock.ErrWouldBlock
		}
	}
	return b.lend(), nil
}

func (b *requestBody) lend() []byte {
	x := b.exchange
	b.lent, b.queue = b.queue[0], b.queue[1:]
	if x.conn.refund(0, &x.conn.receive, len(b.lent)); !b.ended {
		x.conn.refund(x.id, &b.window, len(b.lent))
	}
	return b.lent
}

func (b *requestBody) giveBack() {
	if b.lent != nil {
		chunks.Put((*[frameSize]byte)(b.lent[:frameSize]))
		b.lent = nil
		b.exchange.conn.hold(-frameSize)
	}
}

// Trailer implements message.Body.
func (b *requestBody) Trailer() message.Header { return b.trailer }

// Whole implements message.RequestBody.
func (b *requestBody) Whole() ([]byte, bool) {
	b.arrived.L.Lock()
	defer b.arrived.L.Unlock()
	if b.started || !b.ended || b.expected != 0 || len(b.queue) != 1 || b.trailer != nil {
		return nil, false
	}
	b.started = true
	return b.lend(), true
}

// Interrupt implements message.RequestBody.
func (b *requestBody) Interrupt() {
	b.arrived.L.Lock()
	defer b.arrived.L.Unlock()
	b.drop()
}

// drop discards what is queued and what is yet to come.
func (b *requestBody) drop() {
	c := b.exchange.conn
	for _, chunk := range b.queue {
		c.refund(0, &c.receive, len(chunk))
		chunks.Put((*[frameSize]byte)(chunk[:frameSize]))
		c.hold(-frameSize)
	}
	b.queue, b.dropped = nil, true
	b.arrived.Broadcast()
}
