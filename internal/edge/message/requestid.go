package message

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

var requestIDName = []byte("X-Request-Id")

// AppendRequestID appends a new request identifier: 128 random bits in hex.
func AppendRequestID(dst []byte) []byte {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return hex.AppendEncode(dst, id[:])
}

// RequestIDField returns the field that carries id.
func RequestIDField(id []byte) Field { return Field{Name: requestIDName, Value: id, Known: XRequestID} }
