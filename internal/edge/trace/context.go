// Package trace reads W3C trace context, and exports a worker's spans by OTLP over HTTP.
//
// No request waits for the collector. Spans are bounded in rate and in memory, each bound
// is shared fairly between tenants, and what does not fit is dropped and counted.
package trace

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// The names of the fields that carry trace context.
const (
	ParentField = "traceparent"
	StateField  = "tracestate"
)

type (
	// ID names a trace. Zero is none.
	ID [16]byte
	// SpanID names one of a trace's spans. Zero is none.
	SpanID [8]byte
)

func (id ID) String() string     { return hex.EncodeToString(id[:]) }
func (id SpanID) String() string { return hex.EncodeToString(id[:]) }

// The flags that the specification defines. Any other must not be sent on.
const (
	sampledFlag = 1 << iota
	randomFlag
)

// Context is what a traceparent says. The zero Context is none.
type Context struct {
	Trace ID
	Span  SpanID
	Flags byte
}

// Valid reports whether there is a context.
func (c Context) Valid() bool { return c.Trace != ID{} && c.Span != SpanID{} }

// Sampled reports whether the span may have been recorded.
func (c Context) Sampled() bool { return c.Flags&sampledFlag != 0 }

// Of returns the context of a request that has exactly one traceparent, and that a valid one.
func Of(header message.Header) (found Context) {
	seen := false
	for i := range header {
		if message.EqualFold(header[i].Name, ParentField) {
			if seen {
				return Context{}
			}
			found, seen = Parse(header[i].Value), true
		}
	}
	return found
}

// Parse reads a traceparent, and returns the zero Context for an invalid one. Of a later
// version it reads the fields that version 00 has.
func Parse(value []byte) (c Context) {
	const length = len("00-") + 32 + len("-") + 16 + len("-00")
	value = message.TrimSpace(value)
	if len(value) < length || value[2] != '-' || value[35] != '-' || value[52] != '-' {
		return Context{}
	}
	var version, flags [1]byte
	if !readHex(version[:], value[:2]) || !readHex(c.Trace[:], value[3:35]) || !readHex(c.Span[:], value[36:52]) || !readHex(flags[:], value[53:length]) {
		return Context{}
	}
	if version[0] == 0xff || !c.Valid() || len(value) > length && (version[0] == 0 || value[length] != '-') {
		return Context{}
	}
	c.Flags = flags[0] & (sampledFlag | randomFlag)
	return c
}

// readHex takes only lower case, as the specification does.
func readHex(dst, digits []byte) bool {
	_, err := hex.Decode(dst, digits)
	return err == nil && !bytes.ContainsAny(digits, "ABCDEF")
}

// AppendTo appends the context as a traceparent of version 00.
func (c Context) AppendTo(dst []byte) []byte {
	dst = hex.AppendEncode(append(dst, "00-"...), c.Trace[:])
	dst = hex.AppendEncode(append(dst, '-'), c.Span[:])
	return hex.AppendEncode(append(dst, '-'), []byte{c.Flags})
}

// newContext begins a trace that is not sampled. Nor has it randomFlag, for which older
// libraries ignore a traceparent.
func newContext() (c Context) {
	randomize(c.Trace[:])
	randomize(c.Span[:])
	return c
}

// randomize fills an identifier, and never with zeros.
func randomize(id []byte) {
	for ; len(id) > 0; id = id[8:] {
		binary.BigEndian.PutUint64(id, max(rand.Uint64(), 1))
	}
}
