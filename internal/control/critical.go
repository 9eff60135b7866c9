package control

import (
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// criticalTag changes whenever criticalTenants does, and costs little.
func (s *Service) criticalTag(*store.Tx) (string, error) { return "", nil }

// criticalTenants lists the tenants that the standby fleet serves, in order of name.
func (s *Service) criticalTenants(*store.Tx) ([]wire.CriticalTenant, error) { return nil, nil }
