package sock

import (
	"net"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// conduitSize is the largest pipe that Linux gives an ordinary user.
const conduitSize = 1 << 20

// conduit is a pipe by which pages reach a socket without being copied. It is empty between
// uses. That costs less than sendfile, which looks each page up in its file.
type conduit struct{ in, out, null int }

// conduits has those that are not in use: one for each thread that has needed one.
var conduits struct {
	sync.Mutex
	idle []conduit
	// refused says that the system does not allow them.
	refused bool
}

func takeConduit() (c conduit, ok bool) {
	conduits.Lock()
	defer conduits.Unlock()
	if last := len(conduits.idle) - 1; last >= 0 {
		c, conduits.idle = conduits.idle[last], conduits.idle[:last]
		return c, true
	}
	var ends [2]int
	if conduits.refused || unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return c, false
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, conduitSize) // a smaller one takes more calls
	null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if c = (conduit{in: ends[1], out: ends[0], null: null}); err != nil {
		c.close()
	}
	return c, err == nil
}

func (c conduit) close() { _, _, _ = unix.Close(c.in), unix.Close(c.out), unix.Close(c.null) }

func (c conduit) splice(to int, n, flags uintptr) (uintptr, unix.Errno) {
	moved, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(c.out), 0, uintptr(to), 0, n, flags|unix.SPLICE_F_NONBLOCK)
	if errno != 0 {
		return 0, errno
	}
	return moved, 0
}

// sendPages is sendto, by reference where the system allows that.
func sendPages(fd int, pages []byte) (int, unix.Errno) {
	c, ok := takeConduit()
	if !ok {
		return transfer(unix.SYS_SENDTO, fd, pages, unix.MSG_NOSIGNAL)
	}
	vector := unix.Iovec{Base: &pages[0]}
	vector.SetLen(len(pages))
	held, _, refusal := unix.RawSyscall6(unix.SYS_VMSPLICE, uintptr(c.in), uintptr(unsafe.Pointer(&vector)), 1, unix.SPLICE_F_NONBLOCK, 0, 0)
	if refusal != 0 {
		c.close()
		conduits.Lock()
		conduits.refused = refusal == unix.ENOSYS || refusal == unix.EPERM
		conduits.Unlock()
		return transfer(unix.SYS_SENDTO, fd, pages, unix.MSG_NOSIGNAL)
	}
	var flags uintptr
	if int(held) < len(pages) {
		flags = unix.SPLICE_F_MORE
	}
	sent, errno := c.splice(fd, held, flags)
	meter.Transfer(int(sent))
	if left := held - sent; left > 0 {
		// What stayed in the pipe would go to the next client.
		if dropped, _ := c.splice(c.null, left, 0); dropped != left {
			c.close()
			return int(sent), errno
		}
	}
	conduits.Lock()
	defer conduits.Unlock()
	conduits.idle = append(conduits.idle, c)
	return int(sent), errno
}

// fullPacketsFrom is the size from which sendFullPackets saves more than it costs.
const fullPacketsFrom = 256 << 10

// sendFullPackets, while on, keeps acknowledgements that come during a long write from
// sending what there is so far. Sockets other than TCP's refuse it.
func (c *Conn) sendFullPackets(on int32) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(c.fd), unix.IPPROTO_TCP, unix.TCP_CORK, uintptr(unsafe.Pointer(&on)), unsafe.Sizeof(on), 0)
}

// SendPages writes all of head, and then as much of pages as it can without a wait, which
// it returns. The kernel goes on referring to pages, so they must never be written again.
func (c *Conn) SendPages(head, pages []byte) (sent int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.write(head, unix.MSG_MORE); err != nil {
		return 0, err
	}
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	if len(pages) >= fullPacketsFrom {
		c.sendFullPackets(1)
		defer c.sendFullPackets(0)
	}
	for sent < len(pages) && c.writable {
		switch n, errno := sendPages(c.fd, pages[sent:]); errno {
		case 0:
			if sent += n; sent < len(pages) && c.room() == 0 {
				return sent, nil
			}
		case unix.EAGAIN:
			c.writable = false
		case unix.EINTR:
		default:
			return sent, os.NewSyscallError("splice", errno)
		}
	}
	return sent, nil
}
