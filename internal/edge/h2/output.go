package h2

import (
	"encoding/binary"
	"runtime"
	"sync"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

const (
	// Bodies wait while bodyLimit is pending, and the reader while readerLimit is.
	bodyLimit   = 48 << 10
	readerLimit = 1 << 20
	batchSize   = bodyLimit + frameSize + 1<<10
)

var batches = sync.Pool{New: meter.Buffer[[batchSize]byte]}

// output is the frames that have yet to be sent. Its methods need the connection's lock.
type output struct {
	pending []byte
	// batch counts the times that pending has been taken to be sent.
	batch uint64
	// sending means that a goroutine is in send, and will take pending.
	sending bool
	broken  bool
	// emptyTable means that the next header block must set HPACK's table size.
	emptyTable bool
}

// writeFrame queues a frame, and returns the offset of its flags in pending.
func (o *output) writeFrame(kind http2.FrameType, flags http2.Flags, id uint32, payload []byte) int {
	if o.pending == nil {
		o.pending = batches.Get().(*[batchSize]byte)[:0]
	}
	o.pending = append(binary.BigEndian.AppendUint32(o.pending, uint32(len(payload))<<8|uint32(kind)), byte(flags))
	offset := len(o.pending) - 1
	o.pending = append(binary.BigEndian.AppendUint32(o.pending, id), payload...)
	return offset
}

// writeBlock queues a header block, in as many frames as it needs.
func (o *output) writeBlock(id uint32, block []byte, endStream bool) {
	if o.emptyTable {
		const tableSizeZero = 0x20
		o.emptyTable, block = false, append([]byte{tableSizeZero}, block...)
	}
	kind, flags := http2.FrameHeaders, http2.Flags(0)
	if endStream {
		flags = http2.FlagHeadersEndStream
	}
	for ; len(block) > frameSize; block = block[frameSize:] {
		o.writeFrame(kind, flags, id, block[:frameSize])
		kind, flags = http2.FrameContinuation, 0
	}
	o.writeFrame(kind, flags|http2.FlagHeadersEndHeaders, id, block)
}

// writeNumber sends a frame whose payload is one number.
func (c *ServerConn) writeNumber(kind http2.FrameType, id, number uint32) {
	c.writeFrame(kind, 0, id, binary.BigEndian.AppendUint32(make([]byte, 0, 4), number))
	c.flush()
}

func (c *ServerConn) writeGoAway(lastID uint32, code http2.ErrCode) {
	c.writeFrame(http2.FrameGoAway, 0, 0, binary.BigEndian.AppendUint64(nil, uint64(lastID)<<32|uint64(code)))
	c.flush()
}

func (c *ServerConn) writeSettings() {
	var payload []byte
	for _, setting := range []http2.Setting{
		{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams},
		{ID: http2.SettingInitialWindowSize, Val: streamWindow},
		{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderList},
	} {
		payload = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(payload, uint16(setting.ID)), setting.Val)
	}
	c.writeFrame(http2.FrameSettings, 0, 0, payload)
}

// flush has what is pending sent, by a goroutine that lasts only as long as that
// takes. Nothing else writes to the socket, so nothing else can be stuck on it.
func (c *ServerConn) flush() {
	if !c.sending && c.pending != nil {
		c.sending = true
		go c.send()
	}
}

func (c *ServerConn) send() {
	runtime.Gosched() // every stream that can make progress adds its frames first
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending != nil {
		batch, failed := c.pending, c.broken
		c.pending = nil
		c.batch++
		c.changed.Broadcast()
		c.mu.Unlock()
		if !failed {
			if _, err := c.stream.Write(batch); err != nil {
				failed = true
				_ = c.stream.Conn.Close() // the reader then cancels every stream
			}
		}
		if cap(batch) == batchSize {
			batches.Put((*[batchSize]byte)(batch[:batchSize]))
		}
		c.mu.Lock()
		c.broken = failed
	}
	c.sending = false
	c.changed.Broadcast()
}
