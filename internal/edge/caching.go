package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

type (
	cacheService struct{}
	tenantCache  struct{}
	caching      struct{}
	cacheScratch struct{}
)

func (s *Server) openCache() {}

// throughCache carries out c.trip, which is ready for the plan's group.
func (c *call) throughCache() *message.Failure { return c.tenant.groups[c.plan.group].Forward(&c.trip) }

// partition returns the tenant's part of the depot.
func (c *call) partition() *depot.Partition {
	return c.server.Depot.Partition(c.tenant.name, c.tenant.image.Cache())
}

func (s *Server) tasteCache(*Tenant, func()) error { return nil }
