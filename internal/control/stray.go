package control

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// DeleteStray logs the deletion of a tenant that this store has never had, so that
// a node which kept it from a lost store removes it. Any other name is NotFound.
func (s *Service) DeleteStray(ctx context.Context, name string) (wire.Change, error) {
	c := &change{ref: tenantRef(name), stray: true}
	c.edit = func(*tenant.Document) (*tenant.Document, *Refusal) {
		if c.head.Version != 0 {
			return nil, notFound(c.ref)
		}
		return nil, nil
	}
	if err := s.run(ctx, []*change{c}, false); err != nil {
		return wire.Change{}, err
	}
	if c.refusal != nil {
		return wire.Change{}, c.refusal
	}
	result := s.result(c, false)
	return wire.Change{Version: result.Version, Rollout: result.Rollout, Outcome: result.Outcome}, nil
}
