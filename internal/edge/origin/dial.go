package origin

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// maxAddressesTried bounds the addresses of one name that one attempt dials.
const maxAddressesTried = 4

// conn is a connection to an origin. Exactly one of h1 and h2 is set, unless
// the network is Stubbed.
type conn struct {
	h1      *h1.ClientConn
	h2      *h2.ClientConn
	address netip.Addr
	// epoch is the tunnel's, from before a connection through one was opened.
	epoch uint64
	// since is when the connection was last known to be in use.
	since time.Time
	// ledger, if not nil, counts its descriptor.
	ledger *share.Ledger
}

// close is called once, by whoever has the connection.
func (c *conn) close() {
	if c.ledger.Opened(-1); c.h2 != nil {
		go c.h2.Close() // may wait on the origin
	} else {
		c.h1.Cancel()
	}
}

// drop follows an exchange after which an HTTP/1 connection cannot be used again.
func (c *conn) drop() {
	if c.h1 != nil {
		c.close()
	}
}

// dial opens a connection within timeout. It is HTTP/2 where the origin's scheme
// says so, or where offerHTTP2 is set and TLS agrees on it.
func (p *pool) dial(all []netip.Addr, timeout time.Duration, offerHTTP2 bool) (*conn, *message.Failure) {
	deadline := time.Now().Add(timeout)
	if p.private != nil {
		return p.dialPrivate(deadline, offerHTTP2)
	}
	ordered, failure := p.candidates(all)
	if len(ordered) == 0 {
		return nil, failure
	}
	ledger := p.network.Ledger()
	ledger.Opened(1)
	for i, address := range ordered {
		target := netip.AddrPortFrom(address, p.port)
		if socket, err := p.network.Sources.dial(target, time.Until(deadline)/time.Duration(len(ordered)-i)); err != nil {
			failure = &message.Failure{Cause: dialCause(err), Err: fmt.Errorf("%s: %w", target, err)}
		} else {
			p.network.Counters.Events[board.OriginConnections].Add(1)
			c := &conn{address: address, since: time.Now(), ledger: ledger}
			if failure = p.establish(c, socket, deadline, offerHTTP2); failure == nil {
				return c, nil
			}
			_ = socket.Close()
		}
		p.addresses.shun(address)
	}
	ledger.Opened(-1)
	failure.Retry = message.Always
	return nil, failure
}

// candidates returns the addresses to dial, in order, or why there is none. Where the
// node's own sources can reach some, it leaves out the rest.
func (p *pool) candidates(all []netip.Addr) (allowed []netip.Addr, refusal *message.Failure) {
	var sourced []netip.Addr
	for _, address := range p.addresses.order(all) {
		target := netip.AddrPortFrom(address, p.port)
		if err := cmp.Or(p.network.Egress.Check(target, p.policy), p.policy.Lists.Check(p.addresses.host, address, p.port)); err != nil {
			refusal = prohibited(target.String(), err)
			continue
		}
		if allowed = append(allowed, address); p.network.Sources.towards(address) != nil {
			sourced = append(sourced, address)
		}
	}
	if sourced != nil {
		allowed = sourced
	}
	return allowed[:min(len(allowed), maxAddressesTried)], refusal
}

func prohibited(where string, why error) *message.Failure {
	return &message.Failure{Cause: message.AddressProhibited, Retry: message.Always, Err: fmt.Errorf("%s: %w", where, why)}
}

func dialCause(err error) message.Cause {
	switch {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ECONNRESET):
		return message.ConnectionRefused
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, unix.ETIMEDOUT):
		return message.ConnectTimeout
	case errors.Is(err, ErrNoPort), errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOBUFS), errors.Is(err, unix.ENOMEM):
		return message.Overloaded
	}
	return message.Unroutable
}

// establish runs the handshakes that the origin needs over socket.
func (p *pool) establish(c *conn, socket *sock.Conn, deadline time.Time, offerHTTP2 bool) *message.Failure {
	var secure *tls.Conn
	var err error
	if p.scheme == fb.SchemeHTTPS {
		config := p.tls.Clone()
		if config.NextProtos = []string{"http/1.1"}; offerHTTP2 {
			config.NextProtos = []string{"h2", "http/1.1"}
		}
		secure = tls.Client(socket, config)
		_ = socket.SetDeadline(deadline)
		if err := secure.Handshake(); err != nil {
			return &message.Failure{Cause: handshakeCause(err), Err: err}
		}
		_ = socket.SetDeadline(time.Time{})
	}
	socket.SetWriteStall(bodyStall)
	switch {
	case p.scheme == fb.SchemeH2C:
		c.h2, err = h2.NewClientConn(socket, false)
	case secure != nil && secure.ConnectionState().NegotiatedProtocol == "h2":
		c.h2, err = h2.NewClientConn(secure, true)
	default:
		c.h1 = h1.NewClientConn(sock.NewStream(socket, secure))
	}
	if err != nil {
		return &message.Failure{Cause: message.ConnectionTerminated, Err: err}
	}
	return nil
}

func handshakeCause(err error) message.Cause {
	var verification *tls.CertificateVerificationError
	switch {
	case errors.As(err, &verification):
		return message.TLSCertificate
	case errors.Is(err, os.ErrDeadlineExceeded):
		return message.ConnectTimeout
	}
	return message.TLSProtocol
}
