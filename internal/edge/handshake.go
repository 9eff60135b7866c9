package edge

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// explainWithin is how long a connection over its tenant's limit has to ask for its 429.
const explainWithin = 5 * time.Second

var errMoved = errors.New("the host went to another shard while the connection was on its way")

func (s *session) handshake() (*tls.Conn, error) {
	server, conn, start := s.server, s.conn, time.Now()
	g := &gate{Conn: conn, deadline: start.Add(message.HeadTimeout)}
	_ = conn.SetDeadline(g.deadline)
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	tenant, failure := server.Directory.Find(s.name)
	if s.peer.Validating {
		if published := server.alpnChallenge(s.name); published != nil {
			return nil, s.prove(g, tenant, published)
		}
	}
	if tenant == nil && failure == nil {
		return nil, errMoved
	}
	if tenant == nil {
		return nil, refuseName(conn)
	}
	account := server.accountOf(tenant)
	counted := s.entry.Join(account, true)
	if !s.entry.Fit() {
		return nil, errShed
	}
	defer g.close()
	if failure := g.open(account, counted); failure != nil {
		return nil, failure
	}
	if g.crumb, failure = s.beginHandshake(tenant); failure != nil {
		return nil, failure
	}
	config, err := tenant.tlsConfig(s.name, server.Tickets)
	if err != nil {
		g.close()
		s.endHandshake(tenant, g.crumb)
		server.recordHandshakeError(tenant, start, s.serverName, err)
		return nil, refuseName(conn)
	}
	s.certificates = config.tls.Certificates
	secure := tls.Server(g, config.tls)
	if err = secure.Handshake(); err == nil {
		s.takeCredentials(g, secure, tenant, config.policy)
	}
	s.endHandshake(tenant, g.crumb) // not deferred: a panic must leave it in place
	if err == nil && !counted {
		time.AfterFunc(explainWithin, s.entry.EvictIfFresh)
	}
	return secure, err
}

// refuseName sends the alert for an unknown name, as TLS does with no certificate.
func refuseName(conn *sock.Conn) error { return tls.Server(conn, &tls.Config{}).Handshake() }

// gate is a connection whose handshake computes only in its tenant's turn, and never
// has the turn while it may wait for the client. Once closed it is a plain connection.
type gate struct {
	*sock.Conn
	account *share.Account
	turn    share.Turn
	crumb   *board.Crumb
	// deadline is the client's, which waiting for turns puts off.
	deadline time.Time
	// explaining says that the connection is over its tenant's limit.
	explaining bool
}

// open waits for the first turn, and reads nothing.
func (g *gate) open(account *share.Account, counted bool) *message.Failure {
	if g.account, g.explaining = account, !counted; g.explaining && !account.MayExplain() {
		return errOverConnections
	}
	switch {
	case !g.take(share.FullHandshake) && (!resumes(g.Conn) || !g.take(share.NewConnection)):
		return errShed
	case g.turn.Waited > 0 && g.Left():
		return errLeftWaiting
	case g.explaining && !account.MayExplain():
		return errOverConnections
	}
	return nil
}

func (g *gate) take(kind share.Kind) (ok bool) {
	if g.turn, ok = g.account.Take(kind); g.turn.Waited > 0 {
		g.deadline = g.deadline.Add(g.turn.Waited)
		_ = g.SetDeadline(g.deadline)
	}
	return ok
}

func (g *gate) rest() {
	if took := g.turn.End(); g.explaining {
		g.account.Explained(took)
	}
}

func (g *gate) close() {
	if g.account != nil {
		g.rest()
		g.account = nil
	}
}

// Read returns with the turn, since the work is what follows a message.
func (g *gate) Read(p []byte) (int, error) {
	if g.account == nil || g.turn.Held() && !g.Quiet(false) {
		return g.Conn.Read(p)
	}
	g.rest()
	n, err := g.Conn.Read(p)
	if err == nil {
		g.resume()
	}
	return n, err
}

// resume returns with the turn, for more of a handshake that has begun.
func (g *gate) resume() {
	if !g.turn.Held() {
		g.crumb.Enter(board.Waiting)
		g.take(share.Sequel)
		g.crumb.Enter(board.Handshaking)
	}
}

func (g *gate) Write(p []byte) (int, error) {
	if g.account != nil {
		g.rest()
	}
	return g.Conn.Write(p)
}

// resumes reports whether the ClientHello that waits on conn offers a TLS 1.3 session.
func resumes(conn *sock.Conn) (offers bool) {
	const preSharedKey, usualHello = 41, 4 << 10
	hello, size := make([]byte, usualHello), 0
	if conn.Receive(func(fd int) (err error) {
		size, _, err = unix.Recvfrom(fd, hello, unix.MSG_PEEK)
		return err
	}) != nil {
		return false
	}
	_ = tls.Server(replay{input: bytes.NewReader(hello[:size])}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			offers = slices.Contains(info.Extensions, preSharedKey)
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	return offers
}

// replay is a connection that yields some bytes, and takes none.
type replay struct {
	net.Conn
	input *bytes.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.input.Read(p) }
func (replay) Write([]byte) (int, error)    { return 0, net.ErrClosed }
