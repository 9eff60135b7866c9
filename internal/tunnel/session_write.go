package tunnel

import (
	"sync"
	"time"
)

// outbound is a session's writing side.
type outbound struct {
	// data is the header whose payload yamux writes next. Only yamux's sender uses it.
	data header

	mu sync.Mutex
	// held goes out with the next frame.
	held []byte
}

// Write is for yamux, which writes a frame's header and its payload apart.
func (s *session) Write(p []byte) (int, error) {
	if data := s.out.data; data.length > 0 {
		s.out.data = header{}
		return len(p), s.send(data, p)
	}
	h := parseHeader(p)
	if h.kind == kindData {
		s.out.data = h
		return len(p), nil
	}
	// Streams give their own credit, so yamux's is left out.
	h.length = 0
	switch h.flags {
	case flagSYN:
		s.add(h.stream)
		s.hold(h)
	case flagACK:
		s.hold(h)
	case flagFIN:
		return len(p), s.send(h, nil)
	case flagRST:
		if st := s.stream(h.stream); st != nil {
			_ = st.Close()
		}
	}
	return len(p), nil
}

// hold saves a write, for a frame that a wish or a verdict is about to follow.
func (s *session) hold(h header) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.out.held = h.appendTo(s.out.held)
}

func (s *session) send(h header, payload []byte) error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	return s.sendLocked(h, payload)
}

func (s *session) sendLocked(h header, payload []byte) error {
	b := takeBuffer()
	defer buffers.Put(b)
	frames := append(h.appendTo(append(b[:0], s.out.held...)), payload...)
	s.out.held = nil
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeWithin))
	_, err := s.conn.Write(frames)
	if err != nil {
		s.end(err)
	}
	return err
}

// beat shows that this side lives, unless a write that is under way does.
func (s *session) beat() {
	if s.out.mu.TryLock() {
		defer s.out.mu.Unlock()
		_ = s.sendLocked(header{kind: kindPing, flags: flagACK}, nil)
	}
}
