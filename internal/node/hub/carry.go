package hub

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

const (
	// lastWordsWithin is how long an origin has to take what a worker sent before it left.
	lastWordsWithin = 30 * time.Second
	// readWithin is how long a worker has to read the last of what an origin sent.
	readWithin = 10 * time.Minute
)

// carry answers a request for a connection, and relays that until it ends.
func (h *hub) carry(conn *net.UnixConn) {
	request, err := node.ReadStreamRequest(conn)
	if err != nil {
		return
	}
	stream, err := tunnel.Stream(nil), tunnel.ErrFull
	if h.streams.take(request.Name.Tenant) {
		defer h.streams.give(request.Name.Tenant)
		stream, err = h.open(request)
	}
	result := resultOf(stream, err)
	h.shared.Opens[result].Add(1)
	if err != nil {
		_, _ = conn.Write([]byte{byte(result)}) // the worker may have given up
		return
	}
	defer stream.Close()
	fd, err := node.Duplicate(conn)
	if _ = conn.Close(); err != nil {
		return
	}
	socket, err := sock.AdoptRelayed(fd)
	if err != nil {
		return
	}
	defer socket.Close()
	if _, err := socket.Write([]byte{byte(result)}); err == nil {
		relay(stream, socket)
	}
}

func (h *hub) open(request node.StreamRequest) (tunnel.Stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), request.Within)
	defer cancel()
	return h.tunnels.Open(ctx, request.Name, request.OfferHTTP2)
}

func resultOf(stream tunnel.Stream, err error) board.TunnelResult {
	switch {
	case err == nil && stream.HTTP2():
		return board.TunnelHTTP2
	case err == nil:
		return board.TunnelHTTP1
	case errors.Is(err, tunnel.ErrOriginDown):
		return board.TunnelOriginDown
	case errors.Is(err, tunnel.ErrFull):
		return board.TunnelFull
	case errors.Is(err, context.DeadlineExceeded):
		return board.TunnelTimeout
	}
	return board.TunnelNoConnector
}

// workerEnd is a worker's socket, which Splice uses as it would a TCP connection.
type workerEnd struct {
	*sock.Conn
	hangUp      context.CancelFunc
	originEnded atomic.Bool
}

// relay holds nothing for long after the worker has left, even if the origin neither reads nor closes.
func relay(stream tunnel.Stream, socket *sock.Conn) {
	gone, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	w := &workerEnd{Conn: socket, hangUp: hangUp}
	socket.Watch(w)
	context.AfterFunc(gone, func() {
		if pace.Sleep(stream.Context(), lastWordsWithin) {
			_ = stream.Close()
		}
	})
	// A close before the worker has read to the end would tell it that the stream was cut off.
	if tunnel.Splice(stream, w); w.originEnded.Load() {
		pace.Sleep(gone, readWithin)
	}
}

// Read takes a worker's close for a proper end, which is what a server expects of an idle connection.
func (w *workerEnd) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if errors.Is(err, sock.ErrCutOff) {
		err = io.EOF
	}
	return n, err
}

// CloseWrite passes on the origin's proper end.
func (w *workerEnd) CloseWrite() error {
	w.originEnded.Store(true)
	return w.Conn.CloseWrite()
}

// Close passes on any other end.
func (w *workerEnd) Close() error {
	if w.originEnded.Load() {
		return nil
	}
	return w.Conn.Close()
}

// Gone implements sock.Watcher.
func (w *workerEnd) Gone(certain bool) {
	if certain {
		w.hangUp()
	}
}
