package edge

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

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
	for _, taste := range []func(*Tenant, func()) error{s.tasteTLSPolicies, s.tasteFirewalls, s.tasteRules, s.tasteActions, s.tasteSigning, s.tasteCache, s.tasteCompression} {
		if err := taste(tenant, step); err != nil {
			return err
		}
	}
	return nil
}

// settingsOf returns a feature's settings in each route and each rule that has them.
func settingsOf[T any](img *image.Image, ofRoute func(*fb.Route, *T) *T, ofRule func(*fb.Rule, *T) *T) (all []*T) {
	var route fb.Route
	for i := range img.RoutesLength() {
		img.Routes(&route, i)
		all = append(all, ofRoute(&route, nil))
	}
	var set fb.RuleSet
	var rule fb.Rule
	for i := range img.RuleSetsLength() {
		img.RuleSets(&set, i)
		for j := range set.RulesLength() {
			set.Rules(&rule, j)
			all = append(all, ofRule(&rule, nil))
		}
	}
	return slices.DeleteFunc(all, func(settings *T) bool { return settings == nil })
}
