package sock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A socket that the kernel calls writable is taken to have from leastRoom to mostRoom. The
// latter is under half of the bound that ingress sets on what is unsent.
const leastRoom, mostRoom = 16 << 10, 384 << 10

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
	// Asking also makes the kernel tell the poller when the answer changes.
	asked, now := unix.PollFd{Fd: int32(c.fd), Events: unix.POLLOUT}, unix.Timespec{}
	if ready, _, _ := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&asked)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0); ready == 0 {
		c.writable = false
		return 0
	}
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	// A failure leaves zeros.
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(c.fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	free := int(info[unix.SK_MEMINFO_SNDBUF]) - int(max(info[unix.SK_MEMINFO_WMEM_QUEUED], info[unix.SK_MEMINFO_WMEM_ALLOC]))
	return min(max(free-free/4, leastRoom), mostRoom) // the kernel counts its own overhead too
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
