package compress

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// maxPiece is how much is compressed in one turn: about a millisecond's work.
const maxPiece = 32 << 10

// Owner is the request that a Responder works for.
type Owner interface {
	// Attempt runs the start of compression, unless the feature is switched off.
	Attempt(start func() error) error
	// Work runs a piece of it, in the tenant's turn.
	Work(piece func() error) error
	// Wait runs what only waits for other requests.
	Wait(wait func())
	// Hold charges the tenant for more memory, or for less.
	Hold(bytes int)
	// Variants returns where the tenant's compressed bodies are kept, or nil.
	Variants() *depot.Partition
}

// Responder compresses what passes through it, where that suits. Its user sets the
// exported fields, and calls Release however the response ends.
type Responder struct {
	message.Responder
	Policy  *Policy
	Request *message.Request
	Owner   Owner
	Quota   *Quota
	Tenant  string

	// Coding is that of the response, once Head has been called.
	Coding Coding

	head message.Response
	// encoder is nil while the body passes as it is, or is skipped.
	encoder *encoder
	held    int
	// skipping says that the client needs no more of the body, and unflushed that the encoder holds some.
	skipping, unflushed bool
	// fill, unless nil, gets a copy of what is compressed.
	fill *depot.Fill
	// The fields of head and the variant's key are made here.
	tag, key [96]byte
}

// Head implements message.Responder.
func (r *Responder) Head(response *message.Response) error {
	if response.Status == 304 {
		return r.notModified(response)
	}
	if !r.Policy.covers(response) {
		return r.Responder.Head(response)
	}
	vary(response)
	coding := r.Policy.Choose(r.Request)
	if coding == Identity || response.Status == 206 || response.Header.Find("Content-Range") != nil {
		return r.Responder.Head(response)
	}
	tag := weakTag(r.tag[:], response)
	// An origin that compares tags as text does not know its own in the weak form.
	if response.Status == 200 && (r.Request.Is("GET") || r.Request.Is("HEAD")) && holds(r.Request, tag) {
		r.head = message.Response{Status: 304, Length: message.UnknownLength}
		return r.skip(response, tag)
	}
	var kept *depot.Item
	if r.Owner.Attempt(func() (err error) {
		kept, err = r.start(coding, response)
		return err
	}) != nil {
		r.Release()
		return r.Responder.Head(response)
	}
	if kept == nil && r.encoder == nil && !r.Request.Is("HEAD") {
		return r.Responder.Head(response)
	}
	r.Coding, r.head = coding, message.Response{Status: response.Status, Reason: response.Reason, Length: message.UnknownLength}
	response.Header = append(response.Header, message.Field{Name: encodingName, Value: codingNames[coding]})
	if kept == nil {
		return r.sendHead(response, tag)
	}
	r.head.Length, _ = kept.Length()
	if err := r.skip(response, tag); err != nil || r.Request.Is("HEAD") {
		return err
	}
	_, err := kept.Send(context.Background(), r.Responder, 0, -1)
	return err
}

// notModified gives a 304 the fields that the client's copy came with.
func (r *Responder) notModified(response *message.Response) error {
	vary(response)
	if tag := weakTag(r.tag[:], response); holds(r.Request, tag) {
		setTag(response, tag)
	}
	response.Length = message.UnknownLength
	return r.Responder.Head(response)
}

// sendHead sends r.head, with the fields of the response that it stands for.
func (r *Responder) sendHead(response *message.Response, tag []byte) error {
	setTag(response, tag)
	r.head.Header = dropOriginal(response.Header)
	err := r.Responder.Head(&r.head)
	response.Header = r.head.Header
	return err
}

func (r *Responder) skip(response *message.Response, tag []byte) error {
	r.skipping, response.Supplied = true, len(response.Stored) > 0
	return r.sendHead(response, tag)
}

// start finds the stored variant, or else takes an encoder if one is needed and free.
func (r *Responder) start(coding Coding, response *message.Response) (*depot.Item, error) {
	var v variant
	if len(response.Stored) > 0 {
		v = variant{r.Owner.Variants(), variantKey(r.key[:0], coding, response.Stored)}
	}
	if item := v.whole(); item != nil || r.Request.Is("HEAD") {
		return item, nil
	}
	if r.fill = v.claim(); !r.Quota.take(r.Tenant, r.fill != nil) {
		// Most of a crowd finds no encoder. A stream, which has no length, waits for nothing.
		if r.Release(); v.partition != nil && response.Length != message.UnknownLength {
			r.Owner.Wait(v.await)
		}
		return v.whole(), nil
	}
	effort := quick
	if r.fill = begin(r.fill); r.fill != nil {
		effort = thorough
	}
	r.held = kinds[coding][effort].size
	r.Owner.Hold(r.held)
	var err error
	r.encoder, err = getEncoder(coding, effort)
	return nil, err
}

// Write implements message.Responder.
func (r *Responder) Write(text []byte) error {
	if r.skipping {
		return nil
	}
	if r.encoder == nil {
		return r.Responder.Write(text)
	}
	for len(text) > 0 {
		piece := text[:min(len(text), maxPiece)]
		text, r.unflushed = text[len(piece):], true
		meter.Transcode(len(piece))
		if err := r.step(func() error { _, err := r.encoder.Write(piece); return err }); err != nil {
			return err
		}
	}
	return nil
}

// WriteSpan implements message.SpanWriter.
func (r *Responder) WriteSpan(span message.Span) (int64, error) {
	if r.skipping || r.encoder != nil {
		return 0, message.ErrNoSpans
	}
	return message.WriteSpan(r.Responder, span)
}

// step has the encoder work, and passes on what it makes.
func (r *Responder) step(work func() error) error {
	if err := r.Owner.Work(work); err != nil {
		r.encoder.pool = nil
		return err
	}
	made := r.encoder.out.Next(r.encoder.out.Len())
	if len(made) == 0 {
		return nil
	}
	if r.fill != nil && r.fill.Write(made) != nil {
		r.fill = nil
	}
	return r.Responder.Write(made)
}

// Flush implements message.Responder. The client can then decode all that was written.
func (r *Responder) Flush() error {
	if r.unflushed {
		r.unflushed = false
		if err := r.step(r.encoder.Flush); err != nil {
			return err
		}
	}
	return r.Responder.Flush()
}

// End implements message.Responder.
func (r *Responder) End(trailer message.Header) error {
	if r.encoder != nil {
		if err := r.step(r.encoder.Close); err != nil {
			return err
		}
		if r.fill != nil {
			_ = r.fill.Commit() // the next request makes it again
		}
		r.Release()
	}
	if r.Coding != Identity {
		trailer = dropOriginal(trailer)
	}
	return r.Responder.End(trailer)
}

// Release gives back what the Responder holds. A variant that is not whole is dropped.
func (r *Responder) Release() {
	if r.fill != nil {
		r.fill.Abort()
	}
	if r.encoder != nil && r.encoder.pool != nil {
		r.encoder.pool.Put(r.encoder)
	}
	if r.held > 0 {
		r.Owner.Hold(-r.held)
		r.Quota.give(r.Tenant)
	}
	r.fill, r.encoder, r.held, r.unflushed = nil, nil, 0, false
}
