package tunnel

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// Each side sends a beat every beatEvery. Silence is counted in beats and
	// not in time, so that a process which was itself paused blames nobody.
	beatEvery = time.Second
	// After quietBeats the other side is in doubt, and after lostBeats it is lost.
	quietBeats, lostBeats = 3, 5
	// writeWithin ends a session whose other side beats, but does not read.
	writeWithin = 30 * time.Second
	// backlog bounds the streams that the connector has yet to accept.
	backlog = 1024
)

var (
	errSilent   = errors.New("the other side has stopped answering")
	errProtocol = errors.New("the other side broke the protocol")
)

// session is one connection between a connector and a hub, as either side has it.
//
// It stands between yamux and the connection, and sees each frame, to add what yamux lacks:
// aborts, an end that is told from a loss, windows that fit their readers, one write for a
// frame, and limits on what the other side may send.
type session struct {
	sessionOptions
	mux *yamux.Session
	// ctx ends with the session, and has the reason as its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	ending sync.Once

	in  inbound
	out outbound
	// silence counts the beats since anything arrived.
	silence atomic.Int32

	mu      sync.Mutex
	streams map[uint32]*stream
	// dropped are the streams that are closed here, and that yamux has yet to be told of.
	dropped []uint32
}

type sessionOptions struct {
	// conn carries the frames, and closing socket ends it without waiting.
	conn   net.Conn
	socket io.Closer
	// accepts marks the connector's side.
	accepts bool
	account *account
	// greeting goes before the first frame.
	greeting []byte
	// These must not block. onLeaving hears the other side's leave, onQuiet that it is in
	// doubt, and onEnd runs before any stream fails.
	onLeaving, onQuiet, onEnd func()
}

func newSession(options sessionOptions) *session {
	s := &session{sessionOptions: options, streams: map[uint32]*stream{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.out.held = options.greeting
	start := yamux.Client
	if s.accepts {
		start = yamux.Server
	}
	// It never refuses these settings. Its own limits lie beyond the session's, which act first.
	s.mux, _ = start(s, &yamux.Config{
		AcceptBacklog: backlog, MaxStreamWindowSize: 2 * maxWindow, ConnectionWriteTimeout: 24 * time.Hour,
		KeepAliveInterval: beatEvery, LogOutput: io.Discard,
	})
	time.AfterFunc(pace.Until(beatEvery), s.tick)
	return s
}

// end ends the session, with the first reason that it is given.
func (s *session) end(reason error) {
	s.ending.Do(func() {
		s.onEnd()
		s.cancel(reason)
		_ = s.socket.Close()
	})
}

// Close is for yamux.
func (s *session) Close() error {
	s.end(net.ErrClosed)
	return nil
}

func (s *session) tick() {
	if s.ctx.Err() != nil {
		return
	}
	time.AfterFunc(pace.Until(beatEvery), s.tick)
	switch s.silence.Add(1) {
	case quietBeats:
		s.onQuiet()
	case lostBeats:
		s.end(errSilent)
	}
	s.mu.Lock()
	streams := slices.Collect(maps.Values(s.streams))
	s.mu.Unlock()
	for _, st := range streams {
		st.tick()
	}
	s.beat()
}

func (s *session) quiet() bool { return s.silence.Load() >= quietBeats }

// leave tells the other side to look elsewhere. Open streams go on.
func (s *session) leave() { _ = s.send(header{kind: kindGoAway}, nil) }

func (s *session) open() (*stream, error) { return s.adopt(s.mux.OpenStream()) }

func (s *session) accept() (*stream, error) { return s.adopt(s.mux.AcceptStream()) }

// adopt joins a stream of yamux to the one that its first frame made.
func (s *session) adopt(inner *yamux.Stream, err error) (*stream, error) {
	if err != nil {
		s.end(err) // as when its numbers for streams have run out
		return nil, err
	}
	st := s.stream(inner.StreamID())
	if st == nil {
		return nil, ErrCutOff
	}
	st.attach(inner)
	return st, nil
}

// stream returns nil for one that is closed, or never was.
func (s *session) stream(id uint32) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id]
}

func (s *session) add(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[id] = newStream(s, id)
}

func (s *session) drop(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.streams, id)
	s.dropped = append(s.dropped, id)
}

func (s *session) nextDropped() (id uint32, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.dropped) == 0 {
		return 0, false
	}
	id, s.dropped = s.dropped[len(s.dropped)-1], s.dropped[:len(s.dropped)-1]
	return id, true
}

func (s *session) countStreams() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.streams)
}
