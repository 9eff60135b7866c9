package tunnel

// What reading costs the other side's account: each read and each frame, and a frame that
// serves no stream, of which an honest side sends few.
const (
	usefulCost = 1
	idleCost   = 16
	// payEvery is how much a session may owe.
	payEvery = 64
)

// inbound is a session's reading side. Only yamux's receiver uses it.
type inbound struct {
	head [headerBytes]byte
	// unread is the rest of a frame, in head or in frame.
	unread []byte
	frame  *buffer
	owed   int
}

// Read is for yamux. It yields only whole frames that have been checked, so yamux never
// waits for the network with a stream's lock held.
func (s *session) Read(p []byte) (int, error) {
	in := &s.in
	for len(in.unread) == 0 {
		if in.frame != nil {
			buffers.Put(in.frame)
			in.frame = nil
		}
		if id, ok := s.nextDropped(); ok {
			// A reset from the other side is the only way to make yamux forget a stream.
			s.pass(header{kind: kindWindow, flags: flagRST, stream: id})
		} else if err := s.readFrame(); err != nil {
			s.end(err)
			return 0, err
		}
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

func (s *session) pass(h header) { s.in.unread = h.appendTo(s.in.head[:0]) }

func (s *session) readFrame() error {
	if err := s.fill(s.in.head[:]); err != nil {
		return err
	}
	h := parseHeader(s.in.head[:])
	switch {
	case !h.valid():
		return errProtocol
	case h.kind == kindData:
		return s.readData(h)
	case h.kind == kindWindow:
		return s.readSignal(h)
	case h.kind == kindGoAway:
		s.onLeaving()
	}
	s.in.owed += idleCost
	return nil
}

func (s *session) readData(h header) error {
	s.in.frame = takeBuffer()
	frame := h.appendTo(s.in.frame[:0])[:headerBytes+h.length]
	if err := s.fill(frame[headerBytes:]); err != nil {
		return err
	}
	st := s.stream(h.stream)
	if st == nil {
		s.in.owed += idleCost
		return nil
	}
	kept, err := st.arrive(int(h.length))
	if kept {
		s.in.unread = frame
	} else if err == nil {
		_ = st.Close()
	}
	return err
}

// readSignal takes a frame that opens or ends a stream, or gives it credit.
func (s *session) readSignal(h header) error {
	st := s.stream(h.stream)
	switch {
	case h.flags == flagSYN && (!s.accepts || st != nil):
		return errProtocol
	case h.flags == flagSYN:
		s.add(h.stream)
	case st == nil:
		s.in.owed += idleCost
		return nil
	case h.flags == flagFIN, h.flags == flagRST:
		// At a reset, yamux would drop what is unread. So it hears of an end, and the stream knows which.
		if first := st.finish(h.flags == flagFIN); !first {
			s.in.owed += idleCost
			return nil
		}
		h.flags = flagFIN
	}
	s.pass(h)
	return nil
}

// fill reads len(p) bytes, no faster than the account allows.
func (s *session) fill(p []byte) error {
	for len(p) > 0 {
		if s.in.owed += usefulCost; s.in.owed >= payEvery {
			if err := s.account.pay(s.ctx, s.in.owed); err != nil {
				return err
			}
			s.in.owed = 0
		}
		n, err := s.conn.Read(p)
		if p = p[n:]; err != nil && len(p) > 0 {
			return err
		}
		s.silence.Store(0)
	}
	return nil
}
