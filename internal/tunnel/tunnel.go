// Package tunnel carries connections from nodes to private origins. A connector dials each
// node's HTTPS port, and the node's hub opens a stream over that connection for each one
// that a worker wants.
//
//	connector                                   hub
//	TLS 1.3, with the node's key pinned   ──▶
//	hello: version, token                 ──▶
//	                                      ◀──   answer
//	                  yamux, with a beat each second
//	                                      ◀──   a stream, and its wish
//	dials its origin; the verdict         ──▶
//	                  the connection's bytes
//
// A connector is a tenant's program, so the hub trusts it with nothing: it opens no stream,
// and its memory and frames are counted against its tenant. The hub never names an address.
package tunnel

import (
	"context"
	"errors"
	"io"
)

// ServerName is in a connector's ClientHello, and tells ingress to pass the socket to the hub.
const ServerName = "tunnel.bulkhead.invalid"

// Name is one tunnel.
type Name struct {
	Tenant, Tunnel string
	// Lineage is the tenant's wire.Entry.Lineage, which tells apart the owners of a name.
	Lineage uint64
}

// Authority says which tunnel a token opens now. It is safe for concurrent use.
type Authority func(token string) (Name, error)

// The errors of Open. After any of them, nothing has been sent to the origin.
var (
	ErrNoConnector = errors.New("no connector is running for the tunnel")
	ErrOriginDown  = errors.New("the connector cannot reach its origin")
	ErrFull        = errors.New("the tunnel has too many connections")
)

// ErrCutOff is the error of a stream that either side has aborted, or whose connector is lost.
var ErrCutOff = errors.New("the connection through the tunnel was cut off")

// Stream is a connection to an origin, with any TLS already taken off. Read returns io.EOF
// only after the other side's CloseWrite. What arrived before an abort is still read.
//
// One goroutine may read while another writes, and any may close.
type Stream interface {
	// Close aborts a stream that has not ended in both directions. It does not block.
	io.ReadWriteCloser
	CloseWrite() error
	// HTTP2 reports whether the origin expects HTTP/2, and not HTTP/1.1.
	HTTP2() bool
	// Context ends when the stream is closed or cut off.
	Context() context.Context
}

// A stream begins with one byte each way: the hub's wish, and the connector's verdict.
const (
	speakHTTP1 byte = iota + 1
	speakHTTP2
	originDown
)

func speak(http2 bool) byte {
	if http2 {
		return speakHTTP2
	}
	return speakHTTP1
}
