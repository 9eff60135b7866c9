package api

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// delete removes a document, or a tenant that only nodes still have.
func (s *server) delete(ctx context.Context, ref wire.Ref, condition control.Condition) (wire.Change, error) {
	change, err := s.control.Delete(ctx, ref, condition)
	if !isNotFound(err) || ref.Kind != wire.KindTenant {
		return change, err
	}
	// This machine's node need not have reported yet.
	return s.control.DeleteStray(ctx, ref.Name, s.options.Node != nil && s.options.Node.Holds(ref.Name))
}
