package worker

import (
	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/trace"
	"github.com/bulkhead/bulkhead/internal/node"
)

// openTracer returns nil where spans are not exported. A worker serves even if they cannot be.
func openTracer(child *node.Child, counters *board.Counters) *trace.Tracer {
	if child.Tracing == nil {
		return nil
	}
	tracer, err := trace.Open(*child.Tracing, counters, child.Logger)
	if err != nil {
		child.Logger.Warn("spans are not exported", "error", err)
	}
	return tracer
}
