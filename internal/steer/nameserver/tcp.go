package nameserver

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	// idleTimeout is how long a connection has to send a whole query, and to take its reply.
	idleTimeout = 10 * time.Second
	// maxQuery bounds a query, by either transport.
	maxQuery = 2048
	// acceptPause outwaits a lack of descriptors.
	acceptPause = 50 * time.Millisecond
)

// serveTCP returns when ctx has ended, and every connection with it.
func (s *Server) serveTCP(ctx context.Context, listener *net.TCPListener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var conversations sync.WaitGroup
	defer conversations.Wait()
	for ctx.Err() == nil {
		conn, err := listener.AcceptTCP()
		if err != nil {
			pace.Sleep(ctx, acceptPause)
			continue
		}
		source := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
		s.callers.admit(network(source), conn)
		conversations.Go(func() {
			defer conn.Close()
			defer s.callers.leave(network(source), conn)
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			s.converse(conn, source)
		})
	}
}

// converse answers a connection's queries in order. Those that came together are answered in one write.
func (s *Server) converse(conn net.Conn, source netip.Addr) {
	r, buffer := &responder{Server: s}, make([]byte, 0, maxUDPReply)
	in, out := bufio.NewReaderSize(conn, 2+maxQuery), bufio.NewWriter(conn)
	defer out.Flush()
	// peek sends the replies before it waits.
	peek := func(size int) ([]byte, error) {
		if in.Buffered() < size {
			if err := out.Flush(); err != nil {
				return nil, err
			}
		}
		return in.Peek(size)
	}
	for conn.SetDeadline(time.Now().Add(idleTimeout)) == nil {
		message, err := peek(2)
		if err != nil {
			return
		}
		size := 2 + int(uint16At(message, 0))
		if size > in.Size() {
			s.counts.malformed.Add(1)
			return
		}
		if message, err = peek(size); err != nil {
			return
		}
		if buffer = r.overTCP(buffer, message[2:], source); buffer == nil {
			return
		}
		_, _ = in.Discard(size)
		// A failure shows at the next flush.
		_, _ = out.Write(binary.BigEndian.AppendUint16(out.AvailableBuffer(), uint16(len(buffer))))
		_, _ = out.Write(buffer)
	}
}
