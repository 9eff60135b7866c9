// Package ahead reads the start of a request's body before the request is forwarded.
//
// The origin still gets every byte and trailer. Memory follows what has arrived, never
// what the client has declared, and every wait has a deadline.
package ahead

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

const (
	// Timeout is how long a client has for each Stride.
	Timeout = 30 * time.Second
	// Stride is the step in which a long body is read ahead.
	Stride = 128 << 10

	firstSize = 4 << 10
)

var (
	errTimeout = message.Refusal(message.RequestTimeout, "the start of the body took over 30 s")
	errCut     = message.Refusal(message.BadRequest, "the body ended early")
	errNoRoom  = message.Refusal(message.Overloaded, "the site has too many bodies waiting to be inspected")

	firstBuffers = sync.Pool{New: meter.Buffer[[firstSize]byte]}
)

// Body is a request's body whose start has been read ahead. It yields all of it again.
// All reading ahead comes before the first Next.
type Body struct {
	message.RequestBody
	// Pause, unless nil, is called for each Stride that is read or copied, to let others run.
	Pause  func()
	length int64
	// start and then over come before the rest. over is still in the client's own buffer.
	start, over []byte
	// ended says that the client has no more, and whole that start is all of a body of declared length.
	ended, whole bool
	first        *[firstSize]byte
	metered      int
}

// Open begins with a request that has a body, and takes that if it has all arrived.
func (b *Body) Open(request *message.Request) {
	*b = Body{RequestBody: request.Body, length: request.Length}
	if whole, ok := request.Body.Whole(); ok {
		b.start, b.ended, b.whole = whole, true, true
	}
}

// Start returns what has been read. It lasts until Release.
func (b *Body) Start() []byte { return b.start }

// Has reports whether Fill would have nothing to do.
func (b *Body) Has(limit int) bool { return b.ended || len(b.start) >= limit }

// Fill waits until Start has limit bytes, or all that there are. It tells hold by how much
// its memory grows, which may refuse.
func (b *Body) Fill(limit int, hold func(bytes int) bool) *message.Failure {
	if b.Has(limit) {
		return nil
	}
	client, interrupted := b.RequestBody, make(chan struct{})
	deadline := time.AfterFunc(Timeout, func() { client.Interrupt(); close(interrupted) })
	var err error
	for due := len(b.start) + Stride; err == nil && (len(b.start) < limit || int64(len(b.start)) == b.length); {
		if len(b.over) == 0 {
			b.over, err = client.Next(true)
		}
		fits := min(len(b.over), limit-len(b.start))
		if fits == 0 && len(b.over) > 0 {
			break
		}
		if !b.grow(fits, limit, hold) {
			err = errNoRoom
			break
		}
		if b.start, b.over = append(b.start, b.over[:fits]...), b.over[fits:]; len(b.start) >= due {
			if due += Stride; !deadline.Stop() {
				break
			}
			b.pause()
			deadline.Reset(Timeout)
		}
	}
	if !deadline.Stop() {
		<-interrupted // the body must not be touched once the request has ended
		return errTimeout
	}
	failure, refused := errors.AsType[*message.Failure](err)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		b.ended = err != nil && len(b.over) == 0
		b.whole = b.ended && b.length != message.UnknownLength && len(client.Trailer()) == 0
		return nil
	case refused:
		return failure
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCut
	}
	return &message.Failure{Cause: message.ClientGone, Err: err}
}

// FillMessage is Fill for a gRPC stream, whose client may wait for an answer before it sends
// more: it stops after the first message. What is not framed as gRPC is read as any other body.
func (b *Body) FillMessage(limit int, hold func(bytes int) bool) *message.Failure {
	const prefix = 5 // whether the message is compressed, and its length
	if failure := b.Fill(prefix, hold); failure != nil {
		return failure
	}
	if len(b.start) >= prefix && BeginsMessage(b.start) {
		limit = int(min(int64(limit), prefix+int64(binary.BigEndian.Uint32(b.start[1:]))))
	}
	return b.Fill(limit, hold)
}

// grow makes room for more bytes. A buffer that is outgrown is left as it is, since its text may be in use.
func (b *Body) grow(more, limit int, hold func(bytes int) bool) bool {
	need := len(b.start) + more
	switch {
	case need <= cap(b.start):
		return true
	case need <= firstSize:
		b.first, _ = firstBuffers.Get().(*[firstSize]byte)
		b.start = b.first[:0]
		return hold(firstSize)
	}
	size := min(max(need, 2*cap(b.start)), limit)
	if b.length >= int64(need) {
		size = int(min(int64(size), b.length))
	}
	if !hold(size - cap(b.start)) {
		return false
	}
	meter.Hold(size - b.metered)
	larger := make([]byte, 0, size)
	for piece := range slices.Chunk(b.start, Stride) {
		if larger = append(larger, piece...); len(piece) == Stride {
			b.pause()
		}
	}
	b.start, b.metered = larger, size
	return true
}

func (b *Body) pause() {
	if b.Pause != nil {
		b.Pause()
	}
}

// Whole implements message.RequestBody.
func (b *Body) Whole() (whole []byte, ok bool) {
	if !b.whole {
		return nil, false
	}
	return b.start, true
}

// Next implements message.Body.
func (b *Body) Next(wait bool) (piece []byte, err error) {
	switch b.whole = false; {
	case len(b.start) > 0:
		piece, b.start = b.start, nil
	case len(b.over) > 0:
		piece, b.over = b.over, nil
	default:
		return b.RequestBody.Next(wait)
	}
	return piece, nil
}

// Release ends the use of all that the Body has returned.
func (b *Body) Release() {
	if b.first != nil {
		firstBuffers.Put(b.first)
	}
	meter.Free(b.metered)
	*b = Body{}
}
