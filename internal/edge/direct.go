package edge

import "github.com/bulkhead/bulkhead/internal/edge/message"

// Handler returns the pipeline as a connection from peer meets it once its requests
// have been parsed. It is how the taster serves requests with no socket.
func (s *Server) Handler(peer message.Peer) message.Handler {
	return newSession(s, Arrival{Peer: peer})
}

// PrepareTLS does all that a handshake for one of a tenant's hosts does with the
// tenant: it parses the host's keys, and builds its configuration.
func (s *Server) PrepareTLS(tenant *Tenant, host []byte) error {
	_, err := tenant.tlsConfig(host, s.Tickets)
	return err
}
