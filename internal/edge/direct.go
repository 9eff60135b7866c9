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

// Taste takes a tenant through the parts of its features that a plain request to each
// route does not reach. It calls step after each piece of work.
func (s *Server) Taste(tenant *Tenant, step func()) error {
	for _, taste := range []func(*Tenant, func()) error{s.tasteTLSPolicies, s.tasteRules, s.tasteSigning, s.tasteCache, s.tasteCompression} {
		if err := taste(tenant, step); err != nil {
			return err
		}
	}
	return nil
}
