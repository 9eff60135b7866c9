package tunnel

import (
	"encoding/binary"
	"sync"
)

// The kinds and flags of yamux's frames.
const (
	kindData byte = iota
	kindWindow
	kindPing
	kindGoAway
)

const (
	flagSYN uint16 = 1 << iota
	flagACK
	flagFIN
	flagRST
)

const (
	headerBytes = 12
	// maxPayload makes a frame two TLS records at most, so that streams take short turns.
	maxPayload = 32<<10 - headerBytes
)

// header is that of a yamux frame. Only data has a payload: the others' length is their value.
type header struct {
	version, kind  byte
	flags          uint16
	stream, length uint32
}

func parseHeader(b []byte) header {
	return header{b[0], b[1], binary.BigEndian.Uint16(b[2:]), binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:])}
}

func (h header) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint16(append(b, h.version, h.kind), h.flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, h.stream), h.length)
}

// valid holds a frame to the forms that a session sends, which are fewer than yamux allows.
func (h header) valid() bool {
	switch {
	case h.version != 0:
		return false
	case h.kind == kindData:
		return h.flags == 0 && h.length > 0 && h.length <= maxPayload
	case h.kind == kindWindow && h.flags == 0:
		return h.length > 0 && h.length <= maxWindow
	case h.kind == kindWindow:
		return h.length == 0 && (h.flags == flagSYN || h.flags == flagACK || h.flags == flagFIN || h.flags == flagRST)
	}
	return h.kind == kindPing || h.kind == kindGoAway
}

// buffer has room for a frame. Nothing that is idle holds one.
type buffer [headerBytes + maxPayload]byte

var buffers sync.Pool

func takeBuffer() *buffer {
	if b, ok := buffers.Get().(*buffer); ok {
		return b
	}
	return new(buffer)
}
