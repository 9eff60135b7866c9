package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/geo"
)

type platformService struct{ geography match.Geography }

// consulting is a call's.
type consulting struct{}

func (s *Server) openPlatform() {
	if s.GeoIP != "" {
		s.geography = geo.New(s.GeoIP)
	}
}

// consult gives a subject the platform's data.
func (c *call) consult(s *match.Subject) { s.Geography = c.server.geography }

// managedRules returns the version of the rules that the request is to meet.
func (c *call) managedRules() *managed.Library { return managed.Builtin() }

// weighData counts a request that the firewall has judged for or against the data that it
// met. flagged says that a rule with no rate stopped it, or in detect mode would have.
// failed says that the firewall itself failed.
func (c *call) weighData(_, _ bool) {}

// dataError is not nil if the request has asked for a kind of data that the node should
// have and cannot read. The answer that it got then proves nothing.
func (c *call) dataError() error { return nil }
