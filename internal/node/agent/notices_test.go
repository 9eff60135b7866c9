package agent

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Notices has none. Package e2e tests them.
func (*world) DataContent(context.Context, string, io.Writer) error { return errors.ErrUnsupported }

func (*world) Notices(ctx context.Context, _ wire.NoticeRequest, _ time.Duration) (*wire.Notices, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
