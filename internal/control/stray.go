package control

import (
	"context"
	"math"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// DeleteStray logs the deletion of a tenant that only nodes still have, whether the store
// never had it or has it as deleted. Some node must report it as a stray, unless the
// caller knows that one holds it. Any other name is NotFound.
func (s *Service) DeleteStray(ctx context.Context, name string, held bool) (wire.Change, error) {
	var nodes []wire.NodeStatus
	err := s.store.Read(ctx, func(tx *store.Tx) error {
		head, err := tx.Head(wire.TenantRef(name))
		// A node holds a tenant for as long as its deletion is on the way.
		if held = held && head.Version == 0; err == nil {
			nodes, err = tx.Nodes("", math.MaxInt32)
		}
		return err
	})
	if err != nil {
		return wire.Change{}, err
	}
	ref := wire.TenantRef(name)
	reported := tokenTenant().MatchString(name) && slices.ContainsFunc(nodes, func(n wire.NodeStatus) bool { return mayHaveStray(n, name) })
	if !held && !reported {
		return wire.Change{}, notFound(ref)
	}
	return s.runOne(ctx, &change{ref: ref, stray: true, edit: func(stored *tenant.Document) (*tenant.Document, *Refusal) {
		if stored != nil {
			return nil, refuse(Conflict, "", "tenant %q has just been created; delete it again if it is to go", name)
		}
		return nil, nil
	}})
}

// mayHaveStray allows for a report's naming only the first strays, in order of name.
func mayHaveStray(n wire.NodeStatus, name string) bool {
	place, named := slices.BinarySearch(n.StrayNames, name)
	return named || place == len(n.StrayNames) && n.Strays > place
}
