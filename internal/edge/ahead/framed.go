package ahead

import "github.com/bulkhead/bulkhead/internal/edge/message"

var errUnframed = message.Refusal(message.BadRequest, "the body is not gRPC, as its Content-Type says")

// BeginsMessage reports whether a body's start, which may be empty, could be that of a gRPC stream.
func BeginsMessage(start []byte) bool { return len(start) == 0 || start[0] <= 1 }

// Framed is a body of unknown length that is not read ahead because it claims to be gRPC.
// If it begins as anything else, it fails and yields none of its bytes.
type Framed struct {
	message.RequestBody
	begun bool
}

// Next implements message.Body.
func (f *Framed) Next(wait bool) ([]byte, error) {
	piece, err := f.RequestBody.Next(wait)
	if !f.begun && !BeginsMessage(piece) {
		return nil, errUnframed
	}
	f.begun = f.begun || len(piece) > 0
	return piece, err
}
