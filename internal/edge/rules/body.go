package rules

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/match"
)

// BodyTimeout is how long a client has to send the part of a body that conditions see.
const BodyTimeout = 30 * time.Second

var (
	errBodyTimeout = message.Refusal(message.RequestTimeout, "the start of the body took over 30 s")
	errBodyCut     = message.Refusal(message.BadRequest, "the body ended early")

	bodyBuffers = sync.Pool{New: meter.Buffer[[match.MaxBody]byte]}
)

// Preview is a request's body whose start has been read ahead. It yields all of it again.
type Preview struct {
	message.RequestBody
	// start and then over come before the rest. over is still in the body's own buffer.
	start, over []byte
	// whole says that start is all of a body of declared length.
	whole  bool
	buffer *[match.MaxBody]byte
}

// TakeWhole returns a body that has all arrived, and otherwise changes nothing.
func (p *Preview) TakeWhole(body message.RequestBody) ([]byte, bool) {
	whole, ok := body.Whole()
	if ok {
		*p = Preview{RequestBody: body, start: whole, whole: true}
	}
	return whole, ok
}

// Read waits for up to match.MaxBody bytes of a request's body, and returns them. They
// last until Release.
func (p *Preview) Read(request *message.Request) ([]byte, *message.Failure) {
	body, interrupted := request.Body, make(chan struct{})
	*p = Preview{RequestBody: body, buffer: bodyBuffers.Get().(*[match.MaxBody]byte)}
	deadline := time.AfterFunc(BodyTimeout, func() { body.Interrupt(); close(interrupted) })
	var err error
	for p.start = p.buffer[:0]; err == nil && len(p.start) < match.MaxBody; {
		var piece []byte
		piece, err = body.Next(true)
		fits := min(len(piece), match.MaxBody-len(p.start))
		p.start, p.over = append(p.start, piece[:fits]...), piece[fits:]
	}
	if !deadline.Stop() {
		<-interrupted // the body must not be touched once the request has ended
		return nil, errBodyTimeout
	}
	failure, refused := errors.AsType[*message.Failure](err)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		p.whole = err != nil && request.Length != message.UnknownLength && len(body.Trailer()) == 0
		return p.start, nil
	case refused:
		return nil, failure
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errBodyCut
	}
	return nil, &message.Failure{Cause: message.ClientGone, Err: err}
}

// Whole implements message.RequestBody.
func (p *Preview) Whole() (whole []byte, ok bool) {
	if !p.whole {
		return nil, false
	}
	return p.start, true
}

// Next implements message.Body.
func (p *Preview) Next(wait bool) (piece []byte, err error) {
	switch p.whole = false; {
	case len(p.start) > 0:
		piece, p.start = p.start, nil
	case len(p.over) > 0:
		piece, p.over = p.over, nil
	default:
		return p.RequestBody.Next(wait)
	}
	return piece, nil
}

// Release ends the use of all that the Preview has returned.
func (p *Preview) Release() {
	if p.buffer != nil {
		bodyBuffers.Put(p.buffer)
	}
	*p = Preview{}
}
