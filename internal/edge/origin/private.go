package origin

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// Hub is a process's way to the origins behind tunnels.
type Hub interface {
	// Open returns a connection to a tunnel's origin, and whether that expects HTTP/2.
	// Its errors are package tunnel's, a passed deadline, or the hub's own trouble.
	Open(name tunnel.Name, offerHTTP2 bool, deadline time.Time) (socket *sock.Conn, http2 bool, err error)
	// Epoch returns a reading that changes whenever the tunnel's connections may be about to
	// end: a connector or the hub is leaving, or has gone.
	Epoch(name tunnel.Name) func() uint64
}

// private is what a pool has in place of addresses, where its origin is behind a tunnel.
type private struct {
	name  tunnel.Name
	epoch func() uint64
	// onlyHTTP2 says that the origin has last chosen HTTP/2 with no offer of it.
	onlyHTTP2 atomic.Bool
}

func (p *pool) goPrivate(name tunnel.Name) {
	if p.private = (&private{name: name}); !p.network.Stubbed {
		p.private.epoch = p.network.Hub.Epoch(name)
	}
	if err := p.policy.Lists.CheckTunnel(name.Tunnel); err != nil {
		p.barred = prohibited("tunnel://"+name.Tunnel, err)
	}
}

// outdated reports whether a connection goes through a tunnel that has changed since it was opened.
func (p *pool) outdated(c *conn) bool { return p.private != nil && c.epoch != p.private.epoch() }

// dialPrivate is dial for a tunnel.
func (p *pool) dialPrivate(deadline time.Time, offerHTTP2 bool) (*conn, *message.Failure) {
	c := &conn{ledger: p.network.Ledger(), epoch: p.private.epoch()}
	c.ledger.Opened(1)
	socket, http2, err := p.network.Hub.Open(p.private.name, offerHTTP2, deadline)
	if err != nil {
		c.ledger.Opened(-1)
		return nil, tunnelFailure(p.private.name, err)
	}
	p.network.Counters.Events[board.OriginConnections].Add(1)
	if c.since = time.Now(); !offerHTTP2 {
		p.private.onlyHTTP2.Store(http2)
	}
	if socket.SetWriteStall(bodyStall); !http2 {
		c.h1 = h1.NewClientConn(sock.NewStream(socket, nil))
	} else if c.h2, err = h2.NewClientConn(socket, false); err != nil {
		c.ledger.Opened(-1)
		_ = socket.Close()
		return nil, &message.Failure{Cause: message.ConnectionTerminated, Retry: message.Always, Err: err}
	}
	return c, nil
}

func tunnelFailure(name tunnel.Name, err error) *message.Failure {
	failure := &message.Failure{Cause: message.Overloaded, Retry: message.Always, Err: fmt.Errorf("tunnel://%s: %w", name.Tunnel, err)}
	switch {
	case errors.Is(err, tunnel.ErrNoConnector):
		failure.Cause, failure.Hint = message.Unavailable, tunnel.ErrNoConnector.Error()
	case errors.Is(err, tunnel.ErrOriginDown):
		failure.Cause, failure.Hint = message.ConnectionRefused, tunnel.ErrOriginDown.Error()
	case errors.Is(err, tunnel.ErrFull):
		failure.Hint = tunnel.ErrFull.Error()
	case errors.Is(err, os.ErrDeadlineExceeded):
		failure.Cause = message.ConnectTimeout
	}
	return failure
}
