package sock

import (
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

const (
	// readsPerTurn is how many reads in a row a connection gets before it yields.
	readsPerTurn = 8
	// watchAfter is how late a watcher may hear of a connection that has never waited.
	watchAfter = 100 * time.Millisecond
)

// Conn is a non-blocking socket. One goroutine may read while another writes,
// and any may set deadlines or close. A deadline ends a wait; it does not fail a
// call that can proceed at once.
type Conn struct {
	poller *poller
	serial int32

	// mu is held across system calls, none of which block, so that a descriptor
	// is never used after Close has freed its number for another connection.
	mu      sync.Mutex
	changed sync.Cond
	fd      int // -1 once closed

	readable, writable bool
	ended              bool // the peer will send no more
	broken             bool // nor receive
	shared             bool // another process may hold the socket too
	relayed            bool // a full close by the peer is no proper end
	polled             bool // Read returns ErrWouldBlock rather than wait
	registered         bool // with the poller
	corked             bool // writes may wait for the FIN
	reads              int  // since the last wait
	watcher            Watcher
	onWait             func(waiting bool)

	footprint

	deadlines
}

// Watcher hears that a peer has left. Gone is called with the connection locked,
// and must not block or call it. Unless certain, the peer may have closed only
// its sending side.
type Watcher interface {
	Gone(certain bool)
}

// ErrWouldBlock means that there is nothing to read yet. It is a temporary
// error, so a tls.Conn survives it.
var ErrWouldBlock error = unix.EAGAIN

// Adopt takes over a non-blocking socket that another process passed, and closes
// it on failure.
func Adopt(fd int) (*Conn, error) {
	return newConn(&Conn{fd: fd, readable: true, writable: true, shared: true})
}

func newConn(c *Conn) (*Conn, error) {
	var err error
	if c.poller, err = processPoller(); err != nil {
		_ = unix.Close(c.fd)
		return nil, err
	}
	c.changed.L = &c.mu
	if c.hold(connMemory); c.shared {
		c.hold(stackMemory)
	}
	return c, nil
}

// OnWait has tell called as each wait starts and ends, with the connection locked,
// until it is replaced or set to nil.
func (c *Conn) OnWait(tell func(waiting bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onWait = tell
}

// register adds the connection to the poller, which is put off until it is needed:
// one that brings a single request, quickly answered, never waits at all.
func (c *Conn) register() error {
	if c.registered {
		return nil
	}
	err := c.poller.add(c)
	if c.registered = err == nil; err != nil {
		c.poller.remove(c.fd)
	}
	return err
}

func (c *Conn) notify(events uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken = c.broken || events&(unix.EPOLLHUP|unix.EPOLLERR) != 0
	c.ended = c.ended || c.broken || events&unix.EPOLLRDHUP != 0
	c.readable = c.readable || c.ended || events&unix.EPOLLIN != 0
	c.writable = c.writable || c.broken || events&unix.EPOLLOUT != 0
	if c.ended && c.watcher != nil {
		c.watcher.Gone(c.broken)
	}
	c.changed.Broadcast()
}

// Watch sets the watcher, or with nil removes it. Once Watch returns, the old
// one is not called again.
func (c *Conn) Watch(w Watcher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watcher = w
	if c.ended && w != nil {
		w.Gone(c.broken)
	} else if w != nil && !c.registered && c.fd >= 0 {
		c.setAlarm(after(watchAfter), watchAfter)
	}
}

// transfer is recvfrom or sendto. It bypasses the scheduler, which would
// otherwise wake another thread whenever a call took more than 20 µs.
func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	meter.Transfer(max(int(n), 0))
	return int(n), errno
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if c.reads++; c.reads > readsPerTurn {
		c.reads = 0
		c.poller.yield()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.borrows && len(p) > c.input {
		c.hold(len(p) - c.input)
		c.input = len(p)
	}
	for {
		if !c.readable {
			c.reads = 0
			if c.polled && c.fd >= 0 {
				return 0, ErrWouldBlock
			}
		}
		if err := c.await(&c.readable, &c.readBy); err != nil {
			return 0, err
		}
		n, errno := transfer(unix.SYS_RECVFROM, c.fd, p, 0)
		switch {
		case errno == unix.EAGAIN:
			c.readable = false
		case errno != 0:
			return 0, os.NewSyscallError("read", errno)
		case n == 0:
			return 0, c.endOfInput()
		default:
			// A short read emptied the socket; what comes next raises a new edge.
			c.readable = n == len(p) || c.ended
			return n, nil
		}
	}
}

// AwaitRead waits until Read is worth calling.
func (c *Conn) AwaitRead() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.await(&c.readable, &c.readBy)
}

// Quiet reports whether the connection is open with nothing to read. With ask it
// consults the kernel, rather than the events handed out so far.
func (c *Conn) Quiet(ask bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 || c.ended {
		return false
	}
	if ask || c.readable {
		var one [1]byte
		_, errno := transfer(unix.SYS_RECVFROM, c.fd, one[:], unix.MSG_PEEK)
		c.readable = errno != unix.EAGAIN
	}
	return !c.readable
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.write(p, 0)
}

func (c *Conn) write(p []byte, flags uintptr) (int, error) {
	if flags |= unix.MSG_NOSIGNAL; c.corked {
		flags |= unix.MSG_MORE
	}
	for written := 0; written < len(p); {
		if err := c.awaitWrite(); err != nil {
			return written, err
		}
		n, errno := transfer(unix.SYS_SENDTO, c.fd, p[written:], flags)
		switch errno {
		case 0:
			written += n
		case unix.EAGAIN:
			c.writable = false
		default:
			return written, os.NewSyscallError("write", errno)
		}
	}
	return len(p), nil
}

// Cork says that the connection is about to be closed, so that its last bytes and
// its FIN can share a packet.
func (c *Conn) Cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

// Receive calls receive, a non-blocking call on the descriptor, until it returns
// something other than EAGAIN. It serves sockets that carry messages.
func (c *Conn) Receive(receive func(fd int) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.await(&c.readable, &c.readBy); err != nil {
			return err
		}
		if err := receive(c.fd); err != ErrWouldBlock { //nolint:errorlint // a bare errno
			return err
		}
		c.readable = false
	}
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	c.relayed = false // the two kinds of end now look alike
	return os.NewSyscallError("shutdown", unix.Shutdown(c.fd, unix.SHUT_WR))
}

// Reset closes the connection so that the peer sees a failure, not an end.
func (c *Conn) Reset() {
	if fd, err := c.Detach(); err == nil {
		// Connecting to AF_UNSPEC aborts at once, whoever else holds the socket.
		var unspecified unix.RawSockaddr
		_, _, _ = unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&unspecified)), unsafe.Sizeof(unspecified))
		_ = unix.Close(fd)
	}
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	fd, err := c.Detach()
	if err != nil {
		return err
	}
	if c.shared {
		// Another process's copy would hold back the FIN.
		_, _, _ = unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(fd), unix.SHUT_WR, 0)
	}
	_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0)
	return nil
}

// Detach ends the Conn and gives its open socket to the caller.
func (c *Conn) Detach() (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fd := c.fd
	if fd < 0 {
		return -1, net.ErrClosed
	}
	c.fd, c.watcher = -1, nil
	meter.Free(c.memory)
	if c.registered {
		c.poller.remove(fd)
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.changed.Broadcast()
	return fd, nil
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.address(unix.Getsockname) }

// RemoteAddr implements net.Conn. Behind a load balancer it is not the client's.
func (c *Conn) RemoteAddr() net.Addr { return c.address(unix.Getpeername) }

func (c *Conn) address(get func(fd int) (unix.Sockaddr, error)) net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	address, _ := get(c.fd) // a closed socket has the zero address
	return net.TCPAddrFromAddrPort(AddrPort(address))
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}
