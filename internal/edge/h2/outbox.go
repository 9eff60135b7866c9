package h2

import (
	"io"
	"maps"
	"net/http"
	"sync"
)

// maxReplay is how much of a request's body is kept, in case an origin turns the stream away.
const maxReplay = 64 << 10

// outbox is a pipe from one writer to net/http. Until it is settled, and while
// no more than maxReplay has passed, a new reader can start from the beginning.
type outbox struct {
	mu      sync.Mutex
	changed sync.Cond
	data    []byte
	trailer http.Header
	// end is io.EOF after the last write, or what cut the body short.
	end     error
	current *outboxReader

	settled, forgotten bool
}

func newOutbox() *outbox {
	o := &outbox{current: new(outboxReader)}
	o.changed.L = &o.mu
	return o
}

// change runs edit under the lock, and wakes whoever waits.
func (o *outbox) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	edit()
	o.changed.Broadcast()
}

// write returns once piece has been read, or never will be.
func (o *outbox) write(piece []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, piece...)
	o.changed.Broadcast()
	for o.current.offset < len(o.data) {
		if o.end != nil || o.settled && o.current.closed {
			return io.ErrClosedPipe
		}
		o.changed.Wait()
	}
	if o.settled || len(o.data) > maxReplay {
		o.data, o.current.offset, o.forgotten = o.data[:0], 0, true
	}
	return nil
}

// finish ends the body, unless it has been cut short.
func (o *outbox) finish(trailer http.Header) {
	o.change(func() {
		if o.end == nil {
			o.end, o.trailer = io.EOF, trailer
		}
	})
}

func (o *outbox) abort(cause error) { o.change(func() { o.end = cause }) }

// settle says that the current reader is the last.
func (o *outbox) settle() { o.change(func() { o.settled = true }) }

// attach makes the outbox request's body, from its start, if that is still known.
func (o *outbox) attach(request *http.Request) (attached bool) {
	o.change(func() {
		if attached = !o.forgotten; attached {
			o.current.closed = true
			o.current = &outboxReader{box: o, trailer: http.Header{}}
			request.Body, request.Trailer = o.current, o.current.trailer
		}
	})
	return attached
}

// outboxReader is the body of one attempt.
type outboxReader struct {
	box    *outbox
	offset int
	closed bool
	// trailer is net/http's to read at any time but during Read.
	trailer http.Header
}

func (r *outboxReader) Read(p []byte) (int, error) {
	o := r.box
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; !r.closed; o.changed.Wait() {
		if r.offset < len(o.data) {
			n := copy(p, o.data[r.offset:])
			r.offset += n
			o.changed.Broadcast()
			return n, nil
		}
		if o.end != nil {
			maps.Copy(r.trailer, o.trailer)
			return 0, o.end
		}
	}
	return 0, io.ErrClosedPipe
}

func (r *outboxReader) Close() error {
	r.box.change(func() { r.closed = true })
	return nil
}
