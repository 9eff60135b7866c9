package edge

import (
	"crypto/tls"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/share"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// session is the handler of one connection. But for its standing, it does not change
// once the handshake is over, so the streams of an HTTP/2 connection share it freely.
type session struct {
	server  *Server
	conn    *sock.Conn // nil in a taster
	peer    message.Peer
	trusted bool // the peer is a trusted proxy
	// serverName and certificates are those of the handshake, if this worker made it.
	serverName   string
	certificates []tls.Certificate
	credentials
	// name is serverName as a host, and owner the label of its tenant.
	name  []byte
	owner *examine.Label
	// nextHost is the host that Keeps last saw. HTTP/2 never calls it.
	nextHost []byte
	// kept is the tenant that Keeps found for the request that is served next, and
	// keptUnder the version of the rulings from before it looked.
	kept      *Tenant
	keptUnder uint32
	course
	// entry is the connection's place in the ledger. Without conn it has none.
	entry share.Connection
}

func newSession(server *Server, arrival Arrival) *session {
	return &session{
		server: server, peer: arrival.Peer, serverName: arrival.ServerName, name: []byte(arrival.ServerName),
		trusted: server.trusts(arrival.Peer.Addr.Addr()), course: server.newCourse(),
	}
}

func (s *Server) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

// covers reports whether the connection may carry a request for host.
func (s *session) covers(host []byte) bool {
	return s.serverName == "" || s.serverName == string(host) ||
		slices.ContainsFunc(s.certificates, func(c tls.Certificate) bool { return c.Leaf.VerifyHostname(string(host)) == nil })
}

// Keeps implements h1.Handler. Only a plain socket can change workers. A relay is
// one, though its client's is not.
func (s *session) Keeps(request *message.Request) bool {
	if s.serverName != "" {
		return true
	}
	var valid bool
	if s.nextHost, valid = message.AppendHost(s.nextHost[:0], request.Host); !valid || s.server.tokenAnswer(request, s.nextHost) != nil {
		return true
	}
	s.keptUnder = s.server.rulings()
	tenant, failure := s.server.Directory.Find(s.nextHost)
	if s.leaves(tenant != nil || failure != nil) {
		return false
	}
	if failure == nil {
		s.kept = tenant
	}
	return true
}

// Serve implements message.Handler.
func (s *session) Serve(request *message.Request, client message.Responder) {
	c := newCall(s, request, client)
	c.arrive()
	c.finish(c.follow())
	c.release()
}

// Refuse implements message.Handler.
func (s *session) Refuse(failure *message.Failure, client message.Responder) {
	c := newCall(s, &message.Request{Version: message.HTTP11}, client)
	c.arrive()
	c.finish(failure)
	c.release()
}
