package link

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// bufferSize fills two TLS records. A connection holds a buffer only while it moves bytes.
	bufferSize = 32 << 10
	// stallFor is how long a client or a worker may take nothing of what waits for it.
	stallFor = 5 * time.Minute
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// spliced is a socket that is joined by a lane to a socket on another node. Each acts
// as the other does: it stops sending, closes, or fails.
type spliced struct {
	lane   *line
	socket *sock.Conn
	tcp    bool
	// over is raised when the socket is to take nothing more.
	over signal
}

// splice takes over a socket, and copies both ways until it is done with or ctx ends.
// It reports whether the lane is fit for another.
func splice(ctx context.Context, lane *line, fd int) bool {
	domain, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN) // a failure shows at the first read
	socket, err := sock.Adopt(fd)
	if err != nil {
		return false
	}
	s := &spliced{lane: lane, socket: socket, tcp: domain != unix.AF_UNIX, over: make(signal, 1)}
	stream := sock.NewStream(socket, nil)
	socket.SetWriteStall(stallFor)
	socket.Watch(s)
	stop := context.AfterFunc(ctx, s.abort)
	sent := make(chan error, 1)
	go func() { sent <- s.abortOn(s.send(stream)) }()
	err = s.abortOn(s.receive())
	err = errors.Join(err, <-sent)
	return stop() && err == nil
}

// Gone implements sock.Watcher.
func (s *spliced) Gone(certain bool) {
	if certain {
		s.over.raise()
	}
}

// send copies from the socket to the lane. Only the lane's failure is an error.
func (s *spliced) send(socket sock.Stream) error {
	for {
		buffer := buffers.Get().(*[bufferSize]byte)
		n, readErr := socket.Read(buffer[frameHeadSize:])
		var err error
		if n > 0 {
			frame := buffer[:frameHeadSize+n]
			putHead(frame, frameData)
			_, err = s.lane.Write(frame)
		}
		if buffers.Put(buffer); errors.Is(readErr, sock.ErrWouldBlock) {
			readErr = socket.AwaitRead()
		}
		switch {
		case err != nil:
			return err
		// A worker that closes with input unread must not cost the client what it has written.
		case errors.Is(readErr, io.EOF), !s.tcp && errors.Is(readErr, unix.ECONNRESET):
			if err := s.lane.send(frameEnd, nil); err != nil {
				return err
			}
			<-s.over
			return s.lane.send(frameClose, nil)
		case readErr != nil:
			return s.lane.send(frameReset, nil)
		}
	}
}

// receive copies from the lane to the socket, and then closes that. Only the lane's
// failure is an error.
func (s *spliced) receive() error {
	for {
		k, size, err := s.lane.next()
		switch {
		case err != nil:
			return err
		case k == frameData:
			if err := s.deliver(size); err != nil {
				return err
			}
		case size != 0:
			return errProtocol
		case k == frameEnd:
			_ = s.socket.CloseWrite() // a socket that has failed shows it to send
			s.over.raise()
		case k == frameClose, k == frameReset:
			s.close(k == frameReset)
			return nil
		default:
			return errProtocol
		}
	}
}

// deliver passes on a frame's payload. What a socket will not take is dropped, since
// what it has sent must still arrive: a refusal of an upload, say.
func (s *spliced) deliver(size int) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for size > 0 {
		n, err := io.ReadFull(s.lane, buffer[:min(size, bufferSize)])
		if err != nil {
			return err
		}
		size -= n
		if _, err := s.socket.Write(buffer[:n]); errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		} else if err != nil {
			s.over.raise()
		}
	}
	return nil
}

// close ends the socket, though a frozen worker's queue may hold a copy of it.
func (s *spliced) close(failed bool) {
	defer s.over.raise()
	switch {
	case s.tcp && failed:
		s.socket.Reset()
	case s.tcp:
		_ = s.socket.Close()
	default:
		if fd, err := s.socket.Detach(); err == nil {
			_ = unix.Shutdown(fd, unix.SHUT_RDWR)
			_ = unix.Close(fd)
		}
	}
}

func (s *spliced) abort() {
	s.lane.cut()
	s.close(true)
}

func (s *spliced) abortOn(err error) error {
	if err != nil {
		s.abort()
	}
	return err
}
