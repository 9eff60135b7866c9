// Package tunnel carries connections from nodes to private origins. A connector dials each
// node's HTTPS port, and the node's hub opens a stream over that connection for each one
// that a worker wants.
package tunnel

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"net"

	"github.com/hashicorp/yamux"
)

// ServerName is in a connector's ClientHello, and tells ingress to pass the socket to the hub.
const ServerName = "tunnel.bulkhead.invalid"

// Name is one tunnel.
type Name struct {
	Tenant, Tunnel string
}

// Authority says which tunnel a token opens now. It is safe for concurrent use.
type Authority func(token string) (Name, error)

// HubOptions are a hub's settings.
type HubOptions struct {
	// Key is the node's, which connectors learn from control.
	Key       ed25519.PrivateKey
	Authority Authority
	Logger    *slog.Logger
}

// Hub is a node's end of all tunnels. It is safe for concurrent use.
type Hub struct{ _ *yamux.Session }

// NewHub returns a hub with no connectors.
func NewHub(HubOptions) (*Hub, error) { return nil, errors.ErrUnsupported }

// Serve takes a connection whose ClientHello is still unread, and returns when it has ended.
func (h *Hub) Serve(net.Conn) {}

// Review asks the Authority about each connector again, and cuts off those that it refuses.
func (h *Hub) Review() {}

// Drain tells connectors to dial again, and returns when the open streams or ctx have ended.
func (h *Hub) Drain(context.Context) {}

// The errors of Open. After any of them, nothing has been sent to the origin.
var (
	ErrNoConnector = errors.New("no connector is running for the tunnel")
	ErrOriginDown  = errors.New("the connector cannot reach its origin")
	ErrFull        = errors.New("the tunnel has too many connections")
)

// Stream is a connection to an origin, with any TLS already taken off.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	// HTTP2 reports whether the origin expects HTTP/2, and not HTTP/1.1.
	HTTP2() bool
}

// Open connects to a tunnel's origin through one of its connectors, and tries the others if that fails.
// offerHTTP2 says that the caller would like HTTP/2, as for gRPC.
func (h *Hub) Open(ctx context.Context, name Name, offerHTTP2 bool) (Stream, error) {
	return nil, errors.ErrUnsupported
}
