package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lingerFor is how long a connection that has ended one way may move nothing the other.
	lingerFor = time.Minute
	// idleBufferBytes is what each direction holds while it waits.
	idleBufferBytes = 8 << 10
)

// Splice copies between a stream and a connection until both directions have ended, and
// closes both. It carries half-closes, and aborts: towards conn by its method Abort, if it
// has one, or by a TCP reset.
func Splice(st Stream, conn net.Conn) {
	s := &splice{stream: st, conn: conn}
	defer s.close()
	defer context.AfterFunc(st.Context(), s.linger)()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		s.send()
	}()
	s.receive()
	select {
	case <-sent:
	case <-st.Context().Done():
	}
}

type splice struct {
	stream Stream
	conn   net.Conn
	// broken says that a write to conn has failed, and so may have taken the news of a reset.
	broken atomic.Bool
	// idle is set once the connection is lingering.
	idle      atomic.Pointer[time.Timer]
	lingering sync.Once
}

// receive copies from the stream. When conn stops reading, its answer may still be to come.
func (s *splice) receive() {
	readErr, writeErr := s.copy(s.conn, s.stream)
	switch half, ok := s.conn.(interface{ CloseWrite() error }); {
	case writeErr != nil:
		s.broken.Store(true)
	case !errors.Is(readErr, io.EOF):
		s.abort()
	case ok:
		_ = half.CloseWrite()
	default:
		_ = s.conn.Close()
	}
	s.linger()
}

// send copies to the stream. When that is cut off, it may still hold something to read.
func (s *splice) send() {
	readErr, writeErr := s.copy(s.stream, s.conn)
	switch {
	case writeErr != nil:
	case errors.Is(readErr, io.EOF) && !s.broken.Load():
		_ = s.stream.CloseWrite()
	default:
		s.abort()
	}
	s.linger()
}

func (s *splice) copy(to io.Writer, from io.Reader) (readErr, writeErr error) {
	small := make([]byte, idleBufferBytes)
	for flowing := false; readErr == nil && writeErr == nil; {
		p, large := small, (*buffer)(nil)
		if flowing {
			large = takeBuffer()
			p = large[:maxPayload]
		}
		var n int
		if n, readErr = from.Read(p); n > 0 {
			_, writeErr = to.Write(p[:n])
		}
		if flowing = n >= len(small); large != nil {
			buffers.Put(large)
		}
		if idle := s.idle.Load(); idle != nil && n > 0 {
			idle.Reset(lingerFor)
		}
	}
	return readErr, writeErr
}

func (s *splice) linger() {
	s.lingering.Do(func() { s.idle.Store(time.AfterFunc(lingerFor, s.abort)) })
}

func (s *splice) abort() {
	conn := s.conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	switch conn := conn.(type) {
	case interface{ Abort() }:
		conn.Abort()
	case interface{ SetLinger(int) error }:
		_ = conn.SetLinger(0)
	}
	_ = conn.Close()
	_ = s.stream.Close()
}

func (s *splice) close() {
	_ = s.stream.Close()
	_ = s.conn.Close()
	s.idle.Swap(nil).Stop()
}
