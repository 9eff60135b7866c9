// Package edge is a worker's request path: TLS, HTTP, and the pipeline that takes
// a request to its tenant's origin.
//
// A request is served by exactly one version of exactly one tenant, chosen by its
// own Host and never by an earlier request on the connection. A worker serves
// only the tenants whose shard it is in, and passes the rest on.
package edge

import (
	"bytes"
	"errors"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/edge/action"
	"github.com/bulkhead/bulkhead/internal/edge/crew"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/h2"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/edge/trace"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Directory is how a worker finds tenants. Hosts are canonical, and are not kept.
type Directory interface {
	// Find returns the tenant that has host. With neither a tenant nor a failure,
	// the tenant is served by other workers.
	Find(host []byte) (*Tenant, *message.Failure)
	// Relay returns a connection that a worker of host's tenant will serve as if
	// it came from peer.
	Relay(host []byte, peer message.Peer) (*sock.Conn, error)
	// HandBack takes over a plain connection whose next request, which unread
	// starts with, is for a tenant that other workers serve. With unread nil, it
	// takes over a TLS connection from which nothing has been read. With unread
	// empty, it takes over a plain one that is idle, and last asked for host.
	HandBack(conn *sock.Conn, host []byte, peer message.Peer, unread []byte)
}

// Options are what a Server is made of.
type Options struct {
	Directory Directory
	Tickets   *board.TicketSecrets
	// Self is where the server shows its work.
	Self   *board.Worker
	Trail  *board.Trail
	Errors *board.ErrorLog
	// Board is the node's, and Seat the index of Self on it. The taster has no Board.
	Board *board.Board
	Seat  int
	// Tasting says that the firewall stops no request, so that the later phases are tasted too.
	Tasting bool
	// Log is nil where the access log is off.
	Log *accesslog.Log
	// Tracer is nil where spans are not exported.
	Tracer *trace.Tracer
	// Depot is where responses are cached, and Purges says which no longer count. With
	// neither, the cache is in memory and is never purged.
	Depot  *depot.Depot
	Purges *purge.Ledger
	// Data has the node's platform data, and GeoIP is the path of a MaxMind database that
	// serves where that has none. Either may be empty.
	Data  platform.Folder
	GeoIP string
	// Sandboxes runs tenants' actions, and Journal gets what those log. Either may be nil.
	Sandboxes sandbox.Runner
	Journal   action.Journal
	// Tails may be nil, and needs Board.
	Tails Tails
	// TrustedProxies are the peers whose forwarding fields are believed.
	TrustedProxies []netip.Prefix
	// HTTPPort and HTTPSPort are the node's, for redirects from one to the other.
	HTTPPort, HTTPSPort uint16
}

// Arrival is what ingress knows of a connection.
type Arrival struct {
	Peer message.Peer
	// ServerName is the canonical host that a ClientHello asks for. It is empty on
	// a connection that needs no handshake.
	ServerName string
	// Buffered is input that has already left the socket.
	Buffered []byte
	// Host is the canonical host by which ingress placed a plain connection, if it says.
	// The connection counts as that tenant's until its first request.
	Host []byte
}

// Server serves a worker's connections.
type Server struct {
	Options

	open sync.WaitGroup
	witnesses
	shares
	ruleService
	platformService
	firewallService
	cacheService
	compressionService
	certificateService

	held atomic.Int64

	mu       sync.Mutex
	serving  map[served]struct{}
	draining bool
	// succeeded says that the drain is for a successor's sake, and the node serves on.
	succeeded bool
}

// NewServer returns a server that is ready for connections.
func NewServer(options Options) *Server {
	options.Self.Connections.Store(0)
	s := &Server{Options: options, serving: map[served]struct{}{}}
	if s.Depot == nil {
		s.Depot = depot.Open(depot.Options{})
	}
	s.openLedger()
	s.openRules()
	s.openPlatform()
	s.openFirewall()
	s.openCache()
	s.openCompression()
	s.openCertificates()
	return s
}

// Accept takes over a connection and returns at once. It copies arrival's slices.
// It must not be called once Drain has been.
func (s *Server) Accept(conn *sock.Conn, arrival Arrival) {
	s.open.Add(1)
	s.hold(1)
	session := newSession(s, arrival)
	session.conn = conn
	short := s.ledger.Open(&session.entry, conn, arrival.ServerName != "")
	if arrival.ServerName == "" {
		c := h1.NewServerConn(sock.NewStream(conn, nil), arrival.Buffered)
		session.nextHost = bytes.Clone(arrival.Host)
		crew.Go(func() {
			session.place()
			s.serveHTTP1(c, session)
		})
	} else {
		go s.serveTLS(session)
	}
	if short {
		runtime.Gosched() // it finds room or goes, before another takes a descriptor
	}
}

// hold shows the count itself and not the change, so that what a predecessor
// writes late is soon put right.
func (s *Server) hold(change int64) {
	if held := s.held.Add(change); !s.Self.Succeeded() {
		s.Self.Connections.Store(held)
	}
}

func (s *Server) closed() {
	s.hold(-1)
	s.open.Done()
}

func (s *Server) serveTLS(session *session) {
	secure, err := session.handshake()
	if err != nil {
		if session.entry.Close(); errors.Is(err, errMoved) {
			s.Directory.HandBack(session.conn, session.name, session.peer, nil)
		} else {
			if !errors.Is(err, errProved) {
				s.Self.Counters.Events[board.FailedHandshakes].Add(1)
			}
			_ = session.conn.Close()
		}
		s.closed()
		return
	}
	state := secure.ConnectionState()
	if state.DidResume {
		s.Self.Counters.Events[board.ResumedHandshakes].Add(1)
	} else {
		s.Self.Counters.Events[board.FullHandshakes].Add(1)
	}
	session.peer.TLS, session.peer.HTTP2 = state.Version, state.NegotiatedProtocol == "h2"
	// A new goroutine, so that an idle connection does not keep the handshake's stack.
	if stream := sock.NewStream(session.conn, secure); session.peer.HTTP2 {
		go s.serveHTTP2(h2.NewServerConn(stream), session)
	} else {
		go s.serveHTTP1(h1.NewServerConn(stream, nil), session)
	}
}

func (s *Server) serveHTTP1(c *h1.ServerConn, session *session) {
	s.add(c)
	c.ReportTo(session)
	unread := c.Serve(session)
	if session.entry.Close(); unread != nil { // first, or it would count on two workers
		s.Directory.HandBack(session.conn, session.nextHost, session.peer, unread)
	}
	s.remove(c)
}

func (s *Server) serveHTTP2(c *h2.ServerConn, session *session) {
	s.add(c)
	c.Serve(session)
	session.entry.Close()
	s.remove(c)
}
