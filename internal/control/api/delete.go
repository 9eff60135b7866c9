package api

import (
	"context"
	"errors"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// delete removes a document, or a tenant that only the node still has.
func (s *server) delete(ctx context.Context, ref wire.Ref, condition control.Condition) (wire.Change, error) {
	change, err := s.control.Delete(ctx, ref, condition)
	refusal, refused := errors.AsType[*control.Refusal](err)
	if refused && refusal.Cause == control.NotFound && ref.Kind == wire.KindTenant && s.options.Node != nil && s.options.Node.Holds(ref.Name) {
		return s.control.DeleteStray(ctx, ref.Name)
	}
	return change, err
}
