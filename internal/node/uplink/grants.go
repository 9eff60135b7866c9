package uplink

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Grants returns tunnels' tokens. Like SendLogs, it waits for another call to be admitted.
func (l *Link) Grants(ctx context.Context, request wire.GrantRequest, wait time.Duration) (*wire.Grants, error) {
	select {
	case <-l.admitted:
		return l.current.Load().Grants(ctx, request, wait)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
