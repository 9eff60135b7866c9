package h1

import (
	"io"
	"sync"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	smallBuffer = 8 << 10
	largeBuffer = message.MaxHead
)

var (
	smallBuffers = sync.Pool{New: meter.Buffer[[smallBuffer]byte]}
	largeBuffers = sync.Pool{New: meter.Buffer[[largeBuffer]byte]}
)

func getBuffer(large bool) []byte {
	if large {
		return largeBuffers.Get().(*[largeBuffer]byte)[:]
	}
	return smallBuffers.Get().(*[smallBuffer]byte)[:]
}

func putBuffer(buffer []byte) {
	switch cap(buffer) {
	case smallBuffer:
		smallBuffers.Put((*[smallBuffer]byte)(buffer[:smallBuffer]))
	case largeBuffer:
		largeBuffers.Put((*[largeBuffer]byte)(buffer[:largeBuffer]))
	}
}

// source is a sock.Stream, as far as reading goes.
type source interface {
	io.Reader
	AwaitRead() error
}

// reader buffers a connection's input. It borrows a buffer only while it has
// unread bytes, or a head that is still in use.
type reader struct {
	source     source
	buffer     []byte
	start, end int
	// filled means that the last read filled the buffer, so a larger would pay.
	filled bool
	// pinned means that buffer holds a head in use. If more must be read, the
	// buffer is set aside, whole, in retired.
	pinned  bool
	retired []byte
}

func (r *reader) unread() []byte { return r.buffer[r.start:r.end] }

func (r *reader) take(n int) []byte {
	r.start += n
	return r.buffer[r.start-n : r.start : r.start]
}

// fill reads at least one more byte. Fewer than largeBuffer must be unread.
func (r *reader) fill(wait bool) error {
	for {
		r.makeRoom()
		n, err := r.source.Read(r.buffer[r.end:])
		if n > 0 {
			r.end += n
			r.filled = r.end == len(r.buffer)
			return nil
		}
		r.shed()
		if err != sock.ErrWouldBlock || !wait { //nolint:errorlint // never wrapped
			return err
		}
		if err := r.source.AwaitRead(); err != nil {
			return err
		}
	}
}

func (r *reader) makeRoom() {
	old, unread := r.buffer, r.unread()
	large := r.filled || len(unread) >= smallBuffer
	switch {
	case r.pinned:
		r.buffer, r.retired, r.pinned = getBuffer(large), old, false
	case old == nil || large && len(old) < largeBuffer:
		r.buffer = getBuffer(large)
		defer putBuffer(old)
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, unread)
}

// shed gives the buffer back if nothing in it is needed.
func (r *reader) shed() {
	if r.start == r.end && !r.pinned {
		putBuffer(r.buffer)
		r.buffer, r.start, r.end = nil, 0, 0
	}
}

// unpin says that the last head is no longer in use.
func (r *reader) unpin() {
	putBuffer(r.retired)
	r.retired, r.pinned = nil, false
}

// release gives back every buffer, whatever is unread.
func (r *reader) release() {
	r.unpin()
	r.start = r.end
	r.shed()
}

// writer gathers output, so that a head and its body leave in one write. It
// borrows a buffer only between a write and the next flush.
type writer struct {
	sink    io.Writer
	pending []byte
	chunked bool
}

// room returns the pending output, to be appended to and stored back.
func (w *writer) room() []byte {
	if w.pending == nil {
		w.pending = getBuffer(true)[:0]
	}
	return w.pending
}

func (w *writer) flush() (err error) {
	if len(w.pending) > 0 {
		_, err = w.sink.Write(w.pending)
	}
	w.release()
	return err
}

func (w *writer) release() {
	putBuffer(w.pending)
	w.pending = nil
}
