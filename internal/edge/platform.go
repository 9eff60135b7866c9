package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
)

type platformService struct{ data *platform.View }

// consulting is a call's.
type consulting struct{ data platform.Use }

func (s *Server) openPlatform() {
	s.data = platform.NewView(platform.Options{Folder: s.Data, GeoIP: s.GeoIP, Board: s.Board, Seat: s.Seat})
}

// FollowData takes in changes to the platform data in a folder. Only a server with no
// Board, and between requests, may be given another folder than that of its Options.
func (s *Server) FollowData(folder platform.Folder) {
	if folder != s.Data {
		s.Data = folder
		s.openPlatform()
	}
	s.data.Look()
}

// ManagedRules returns those that a request would meet now. It waits until they are compiled.
func (s *Server) ManagedRules() *managed.Library { return (&platform.Use{View: s.data}).Rules() }

// consult gives a subject the platform's data.
func (c *call) consult(s *match.Subject) {
	c.data.View = c.server.data
	s.Geography, s.Reputation, s.Bots = &c.data, &c.data, &c.data
}

// managedRules returns the version of the rules that the request is to meet. The caller
// holds no turn, since it waits while the worker compiles its first.
func (c *call) managedRules() *managed.Library {
	c.data.View = c.server.data
	return c.data.Rules()
}

// dataError is not nil if the request has asked for a kind of data that the node should
// have and cannot read. The answer that it got then proves nothing. That is no fault of
// a tenant that is being tasted.
func (c *call) dataError() error {
	return c.data.Err()
}

// weighData counts a request that the firewall has judged for or against the data that it
// met. flagged says that a rule with no rate stopped it, or in detect mode would have.
// failed says that the firewall itself failed.
func (c *call) weighData(_, _ bool) {}
