package message

import "errors"

// Span is a run of an open file's bytes.
type Span struct {
	FD             int
	Offset, Length int64
}

// ErrNoFiles means that a response cannot take a Span. Nothing was sent.
var ErrNoFiles = errors.New("the response takes no files")

// FileWriter is a Responder that may be able to send a file's bytes without copying
// them. One that passes bodies on unchanged should pass files on too.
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
