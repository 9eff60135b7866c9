package message

import "errors"

// Span is memory that a socket may go on referring to until its client has it all. It
// must never be written again, so it cannot be Go's, but it may be unmapped after the call.
type Span []byte

// ErrNoFiles means that a response cannot take a Span. Nothing was sent.
var ErrNoFiles = errors.New("the response takes no spans")

// FileWriter is a Responder that may be able to send a stored body without copying it.
// One that passes bodies on unchanged should pass spans on too.
type FileWriter interface {
	// WriteFile is Write for as much of a Span as the client takes without a wait, and
	// returns how much that was. For an empty Span, it waits until the client can take
	// more, by this or by Write, and returns about how much.
	WriteFile(Span) (int64, error)
}

// WriteFile calls to's WriteFile, or returns ErrNoFiles.
func WriteFile(to Responder, span Span) (int64, error) {
	if w, ok := to.(FileWriter); ok {
		return w.WriteFile(span)
	}
	return 0, ErrNoFiles
}
