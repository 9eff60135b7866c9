package edge

import (
	"log/slog"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/trace"
)

var traceParentName = []byte(trace.ParentField)

// tracing is a call's. Without a Tracer it stays zero, and trace context passes as any other fields do.
type tracing struct{ part trace.Part }

// joinTrace decides the request's part in a trace, once. It needs a Tracer.
func (c *call) joinTrace() *trace.Part {
	if !c.part.Valid() {
		tenant := ""
		if c.tenant != nil {
			tenant = c.tenant.name
		}
		c.part = c.server.Tracer.Begin(tenant, trace.Of(c.request.Header))
	}
	return &c.part
}

// passTrace names the origin's parent in c.header. Rules and actions come later, and have the last word.
func (c *call) passTrace() {
	part := c.joinTrace()
	if part.Untouched() {
		return
	}
	c.header = slices.DeleteFunc(c.header, func(f message.Field) bool {
		return message.EqualFold(f.Name, trace.ParentField) || !part.Continued() && message.EqualFold(f.Name, trace.StateField)
	})
	mark := len(c.text)
	c.text = part.AppendTo(c.text)
	c.header = append(c.header, message.Field{Name: traceParentName, Value: c.text[mark:]})
}

// traceID returns the id of the request's trace in hex, or nothing if it is in none.
func (c *call) traceID() string {
	if c.server.Tracer != nil {
		return c.joinTrace().Trace.String()
	}
	if parent := trace.Of(c.request.Header); parent.Valid() {
		return parent.Trace.String()
	}
	return ""
}

// appendTrace appends the trace's fields to a request's line.
func (c *call) appendTrace(attrs []slog.Attr) []slog.Attr {
	if id := c.traceID(); id != "" {
		attrs = append(attrs, slog.String("trace_id", id))
	}
	if c.part.Recorded {
		attrs = append(attrs, slog.String("span_id", c.part.Span.String()))
	}
	return attrs
}
