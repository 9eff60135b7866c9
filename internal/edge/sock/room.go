package sock

import (
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// leastRoom is what a socket that the kernel calls writable is taken to have.
const leastRoom = 16 << 10

// Room returns about how much could be written without a wait, which may be nothing.
func (c *Conn) Room() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.room()
}

func (c *Conn) room() int {
	if c.fd < 0 || !c.writable {
		return 0
	}
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	// A failure leaves zeros.
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(c.fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	free := int(info[unix.SK_MEMINFO_SNDBUF]) - int(max(info[unix.SK_MEMINFO_WMEM_QUEUED], info[unix.SK_MEMINFO_WMEM_ALLOC]))
	if free -= free / 4; free >= leastRoom { // the kernel counts its own overhead too
		return free
	}
	// Asking also makes the kernel tell the poller when that changes.
	if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLOUT}}, 0); err == nil && ready == 0 {
		c.writable = false
		return 0
	}
	return leastRoom
}

// AwaitRoom waits, as a write would, until there is Room, and returns it.
func (c *Conn) AwaitRoom() (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if room := c.room(); room > 0 {
			return room, nil
		}
		if err := c.awaitWrite(); err != nil {
			return 0, err
		}
	}
}

func (c *Conn) awaitWrite() error {
	if !c.writable && c.writeStall > 0 {
		c.writeBy = after(c.writeStall)
	}
	return c.await(&c.writable, &c.writeBy)
}

// SendFile writes all of head, and then as much of a file's n bytes from offset as it can
// without a wait. It returns how many of those. The file must be in memory.
func (c *Conn) SendFile(head []byte, fd int, offset, n int64) (sent int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.write(head, unix.MSG_MORE); err != nil {
		return 0, err
	}
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	for sent < n && c.writable {
		took, _, errno := unix.RawSyscall6(unix.SYS_SENDFILE, uintptr(c.fd), uintptr(fd), uintptr(unsafe.Pointer(&offset)), uintptr(n-sent), 0, 0)
		meter.Transfer(max(int(took), 0))
		switch {
		case errno == unix.EAGAIN:
			c.writable = false
		case errno == unix.EINTR:
		case errno != 0:
			return sent, os.NewSyscallError("sendfile", errno)
		case took == 0:
			return sent, os.NewSyscallError("sendfile", unix.ENODATA)
		default:
			sent += int64(took)
		}
	}
	return sent, nil
}
