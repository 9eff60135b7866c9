package message

import "errors"

// Span is memory that a socket may go on referring to until its client has it all. It
// must never be written again, so it cannot be Go's, but it may be unmapped after the call.
type Span []byte

// ErrNoSpans means that a response cannot take a Span. Nothing was sent.
var ErrNoSpans = errors.New("the response takes no spans")

// SpanWriter is a Responder that may be able to send a stored body without copying it.
// One that passes bodies on unchanged should pass spans on too.
type SpanWriter interface {
	// WriteSpan is Write for as much of a Span as the client takes without a wait, and
	// returns how much that was. For an empty Span, it waits until the client can take
	// more, by this or by Write, and returns about how much.
	WriteSpan(Span) (int64, error)
}

// WriteSpan calls to's WriteSpan, or returns ErrNoSpans.
func WriteSpan(to Responder, span Span) (int64, error) {
	if w, ok := to.(SpanWriter); ok {
		return w.WriteSpan(span)
	}
	return 0, ErrNoSpans
}
