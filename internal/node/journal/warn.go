package journal

import (
	"context"
	"log/slog"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// A worker writes up to about warnSize bytes of failures to the node's log, and rests for warnGap.
const (
	warnSize = 16 << 10
	warnGap  = 250 * time.Millisecond
)

// operatorLimits are a tenant's share of the node's log, which has no console lines.
func operatorLimits() [2]backlog.Limits {
	return [2]backlog.Limits{backlog.Failure: {PerSecond: 2 << 10, Burst: 32 << 10}}
}

// warn writes failures to the node's log until ctx has ended and none is left.
func warn(ctx context.Context, from *backlog.Backlog, logger *slog.Logger) {
	for from.Await(ctx) {
		for _, log := range from.Take(warnSize) {
			for _, line := range log.Failures.Lines {
				logger.Warn("an action failed", attributes(log.Tenant, &line)...)
			}
			if log.Failures.Dropped > 0 {
				logger.Warn("actions failed too often for a line each", "tenant", log.Tenant, "failures", log.Failures.Dropped)
			}
		}
		pace.Sleep(ctx, warnGap)
	}
}

func attributes(tenant string, l *wire.LogLine) []any {
	list := []any{"tenant", tenant, "action", l.Action, "version", l.Version, "hook", l.Hook, "cause", l.Cause}
	if l.Line > 0 {
		list = append(list, "line", l.Line)
	}
	if list = append(list, "error", l.Text, "request_id", l.RequestID); l.Repeats > 0 {
		list = append(list, "repeats", l.Repeats)
	}
	return list
}
