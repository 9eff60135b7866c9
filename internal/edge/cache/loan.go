package cache

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

var (
	// errEnough ends a fetch whose response is wanted no further.
	errEnough = errors.New("nobody wants the rest")
	// errMismatch ends one whose body is not what its head, or an earlier response, said.
	errMismatch = errors.New("the body is not the one that was announced")
)

// loan is a client that its request has lent to a fetch. The request does not touch it
// until the fetch is done.
type loan struct {
	to message.Responder
	// whole says that it takes the response from Head to End. Otherwise it takes only span
	// of the body, which shrinks as that is sent.
	whole bool
	span  spec.Span
	// window, unless nil, is all of the body that a whole response is to have.
	window *spec.Span
	// last says that the body must end with span. Its final byte is held back until it has.
	last bool
	held []byte
	// proof, unless nil, must hold before anything is sent.
	proof *proof
	// err is the client's.
	err error
}

// proof is that a response has the bytes that a client was sent from another.
type proof struct {
	first int64
	want  uint64
	got   *xxhash.Digest
}

// cut returns the part of a piece, which starts at an offset, that is within a span.
func cut(piece []byte, at int64, span spec.Span) []byte {
	length := int64(len(piece))
	return piece[min(max(span.First-at, 0), length):min(max(span.End-at, 0), length)]
}

func (l *loan) send(piece []byte) error {
	l.err = l.to.Write(piece)
	return l.err
}

func (l *loan) flush() error {
	l.err = l.to.Flush()
	return l.err
}

// write takes the piece of the body that starts at an offset.
func (l *loan) write(piece []byte, at int64) error {
	end := at + int64(len(piece))
	if l.window != nil {
		if wanted := cut(piece, at, *l.window); len(wanted) > 0 && l.send(wanted) != nil || end <= l.window.End {
			return l.err
		}
		l.err = l.to.End(nil)
		return cmp.Or(l.err, errEnough)
	}
	if l.whole {
		return l.send(piece)
	}
	if p := l.proof; p != nil {
		if _, _ = p.got.Write(cut(piece, at, spec.Span{First: p.first, End: l.span.First})); end < l.span.First {
			return nil
		}
		if l.proof = nil; p.got.Sum64() != p.want {
			return errMismatch
		}
	}
	if l.last && end > l.span.End {
		return errMismatch
	}
	// The fetch may have gone past the client's next byte before it took the loan.
	if at > l.span.First && len(piece) > 0 {
		return errEnough
	}
	wanted := cut(piece, at, l.span)
	if l.last && end == l.span.End && len(wanted) > 0 {
		wanted, l.held = wanted[:len(wanted)-1], []byte{wanted[len(wanted)-1]}
	}
	if l.span.First += int64(len(wanted)); len(wanted) > 0 && l.send(wanted) != nil {
		return l.err
	}
	if end > l.span.End {
		return errEnough
	}
	return nil
}

// end takes the end of the response, at an offset.
func (l *loan) end(at int64, trailer message.Header) error {
	switch {
	case l.whole:
		l.err = l.to.End(trailer)
		return l.err
	case at < l.span.First: // the client is ahead of this response, and needs another
	case l.span.End == spec.Open:
		l.span.End = at
	case l.held != nil:
		l.span.First++
		return l.send(l.held)
	}
	return nil
}

// narrow makes the answer to a widened range that of the request's own, if it holds all of that.
func (f *fetch) narrow(response *message.Response, terms *spec.Terms) bool {
	got, length, sound := f.sent.Answers(response)
	wanted, within := f.ask.Range.Within(length)
	held := response.Status == 206 && sound && within && wanted.First >= got.First && wanted.End <= got.End
	if !held || f.ask.Conditional() || !f.ask.RangeApplies(&terms.Validators) {
		return false
	}
	response.Header = slices.DeleteFunc(slices.Clone(response.Header), func(field message.Field) bool { return misleads(field, 206) })
	response.Header = append(response.Header, message.NewField(contentRangeName, spec.AppendContentRange(nil, wanted, length)))
	response.Length, f.window, f.end = wanted.Length(), &wanted, got.End
	f.at.Store(got.First)
	return true
}
