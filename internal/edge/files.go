package edge

import "github.com/bulkhead/bulkhead/internal/edge/message"

// WriteFile implements message.FileWriter.
func (r *recorder) WriteFile(span message.Span) (int64, error) {
	if r.sent+span.Length > smallBody {
		r.admission.stream(true)
	}
	n, err := message.WriteFile(r.to, span)
	r.sent += n
	return n, err
}
