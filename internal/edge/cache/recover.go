package cache

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

var errUnrecoverable = &message.Failure{
	Cause: message.ResponseIncomplete, Err: errors.New("part of the cached body was lost, and the origin no longer gives that version"),
}

// recover gets on without a chunk. Unless it fails, some bytes have been sent or one of a
// few tries is used up.
func (r *reading) recover() *message.Failure {
	if err := r.x.client.Flush(); err != nil {
		return clientGone(err)
	}
	if f := r.x.fetch; f != nil && r.at >= f.at.Load() {
		if sent, failure := r.borrow(nil); sent || failure != nil {
			return failure
		}
	}
	if cut := r.body.cut.Load(); cut != nil {
		return cut
	}
	if !r.mayStore() {
		return r.resume()
	}
	o, failure := r.fetchChunk()
	switch {
	case failure != nil:
		return failure
	case o.kind == failed:
		return o.failure
	case o.kind == changed:
		return errUnrecoverable
	}
	return nil
}

// borrow has the request's own fetch send what it can, and reports whether it sent any.
func (r *reading) borrow(sent *proof) (bool, *message.Failure) {
	l := &loan{to: r.client(), span: spec.Span{First: r.at, End: r.span.End}, last: r.span.End == r.length, proof: sent}
	if failure := r.x.lend(l); failure != nil {
		return false, failure
	}
	if l.span.First == r.at && l.span.End == r.span.End {
		return false, nil
	}
	r.at, r.span.End, r.tries = l.span.First, l.span.End, 0
	return true, nil
}

func (r *reading) fetchChunk() (*outcome, *message.Failure) {
	x, size := r.x, r.x.Store.chunk
	first := r.at / size * size
	t := x.topicOf(chunkKey(r.entry.body, r.at/size))
	r.tries++
	o, failure := x.await(t, false, func() *fetch {
		return x.newPartFetch(t, r.entry, r.length, &spec.Span{First: first, End: min(first+size, r.length)})
	})
	r.garbled = r.garbled || failure == nil && o.kind == declined
	return o, failure
}

// resume fetches the rest of the body for this client alone.
func (r *reading) resume() *message.Failure {
	x := r.x
	var sent *proof
	var rest *spec.Span
	switch {
	case r.digest != nil:
		sent = &proof{first: r.span.First, want: r.digest.sum.Sum64(), got: xxhash.New()}
	case r.entry.Strong() == nil:
		x.Store.drop(x.key, r.entry)
		return errUnrecoverable
	case r.entry.joinable() && !r.garbled:
		rest = &spec.Span{First: r.at, End: r.span.End}
	}
	if !r.entry.joinable() {
		x.Store.drop(x.key, r.entry)
	}
	o, failure := x.await(0, true, func() *fetch { return x.newPartFetch(0, r.entry, r.length, rest) })
	switch {
	case failure != nil:
		return failure
	case o.kind == failed:
		return o.failure
	case o.kind == declined && rest != nil:
		r.garbled = true
		return nil
	case o.kind != passing:
		return errUnrecoverable
	}
	if _, failure = r.borrow(sent); failure == nil && r.at < r.span.End {
		return errUnrecoverable
	}
	return failure
}
