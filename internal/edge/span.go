package edge

import "github.com/bulkhead/bulkhead/internal/edge/message"

// WriteSpan implements message.SpanWriter. Neither a span nor a wait for room holds a buffer.
func (r *recorder) WriteSpan(span message.Span) (int64, error) {
	r.admission.stream(false)
	n, err := message.WriteSpan(r.to, span)
	if len(span) > 0 {
		r.sent += n
	}
	return n, err
}
