package tunnel

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// A stream's window is how much it may be sent that it has not read. It begins as in
// yamux, grows while the reader keeps up, and shrinks again when it does not.
const (
	baseWindow = 256 << 10
	maxWindow  = 4 << 20
)

// stream is a Stream, on either side.
type stream struct {
	session *session
	id      uint32
	ctx     context.Context
	cut     context.CancelFunc
	// http2 is set before Open returns.
	http2 bool

	mu    sync.Mutex
	inner *yamux.Stream
	// credit is what the other side may still send. With unread, it is within window.
	window, credit, unread int
	// room is the most that has been unread since yamux's buffer was freed, and is on the account.
	room int
	// emptied says that all has been read since the last tick, and behind that it had not before.
	emptied, behind bool
	// finished says that no more will arrive, and whole that the other side meant it so.
	finished, whole bool
	shut, closed    bool
}

func newStream(s *session, id uint32) *stream {
	st := &stream{session: s, id: id, window: baseWindow, credit: baseWindow, emptied: true}
	st.ctx, st.cut = context.WithCancel(s.ctx)
	return st
}

func (st *stream) attach(inner *yamux.Stream) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.inner = inner
}

func (st *stream) HTTP2() bool { return st.http2 }

func (st *stream) Context() context.Context { return st.ctx }

func (st *stream) Read(p []byte) (int, error) {
	n, err := st.inner.Read(p)
	credit, whole, closed := st.consume(n)
	switch {
	case closed:
		return 0, ErrCutOff
	case credit > 0:
		// What is lost with the session fails the next read.
		_ = st.session.send(header{kind: kindWindow, stream: st.id, length: uint32(credit)}, nil)
	}
	switch {
	case err == nil || n > 0:
		return n, nil
	case errors.Is(err, io.EOF) && whole:
		return 0, io.EOF
	}
	return 0, ErrCutOff
}

// consume counts bytes as read, and returns the credit that is due for them.
func (st *stream) consume(n int) (credit int, whole, closed bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.unread -= n
	st.emptied = st.emptied || st.unread == 0
	if free := st.window - st.credit - st.unread; free >= st.window/4 && !st.finished {
		if st.behind || st.session.account.crowded() {
			st.window = max(st.window-free, baseWindow)
		} else {
			st.window = min(st.window+free, maxWindow)
		}
		credit = st.window - st.credit - st.unread
		st.credit += credit
	}
	return credit, st.whole, st.closed
}

// arrive counts bytes as received. Where they are not kept, the stream is to be closed.
func (st *stream) arrive(n int) (kept bool, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.whole || n > st.credit {
		return false, errProtocol
	}
	more := max(st.unread+n-st.room, 0)
	// A write may have been under way when the other side aborted.
	if st.closed || st.finished || more > 0 && st.unread > maxPayload && st.session.account.full() {
		return false, nil
	}
	st.credit, st.unread, st.room = st.credit-n, st.unread+n, st.room+more
	st.session.account.hold(more)
	return true, nil
}

// finish notes the other side's end, which is whole or an abort, and reports whether it is the first.
func (st *stream) finish(whole bool) (first bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if first = !st.finished; first {
		st.finished, st.whole = true, whole
	}
	if !whole {
		st.cut()
		if st.inner != nil {
			_ = st.inner.SetWriteDeadline(time.Unix(1, 0))
		}
	}
	return first
}

func (st *stream) tick() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.behind, st.emptied = !st.emptied, st.unread == 0
	if st.unread == 0 && st.room > 0 && st.inner != nil {
		st.inner.Shrink()
		st.session.account.hold(-st.room)
		st.room = 0
	}
}

func (st *stream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if st.ctx.Err() != nil {
			return written, ErrCutOff
		}
		n, err := st.inner.Write(p[written:min(len(p), written+maxPayload)])
		if written += n; err != nil {
			return written, ErrCutOff
		}
	}
	return written, nil
}

func (st *stream) CloseWrite() error {
	if st.ctx.Err() != nil {
		return ErrCutOff
	}
	err := st.inner.Close()
	st.mu.Lock()
	defer st.mu.Unlock()
	st.shut = true
	return err
}

func (st *stream) Close() error {
	st.mu.Lock()
	if st.closed {
		st.mu.Unlock()
		return nil
	}
	abort := st.ctx.Err() == nil && (!st.shut || !st.whole)
	st.session.account.hold(-st.room)
	st.closed, st.room = true, 0
	inner := st.inner
	st.mu.Unlock()

	st.cut()
	st.session.drop(st.id)
	if inner != nil {
		_ = inner.SetDeadline(time.Unix(1, 0))
	}
	if abort {
		go func() { _ = st.session.send(header{kind: kindWindow, flags: flagRST, stream: st.id}, nil) }()
	}
	return nil
}

func (st *stream) readByte() (byte, error) {
	var b [1]byte
	_, err := io.ReadFull(st, b[:])
	return b[0], err
}

func (st *stream) writeByte(b byte) error {
	_, err := st.Write([]byte{b})
	return err
}
