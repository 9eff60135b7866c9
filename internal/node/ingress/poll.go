package ingress

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
)

// shared lists the descriptors that bring new work, and that both ingresses read.
var shared = [...]int{node.HTTPFD, node.HTTPSFD, node.ReturnedFD}

func (in *ingress) watch(fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(in.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// unwatch must come before a descriptor is passed on or closed: the registration
// would last as long as any process holds the socket.
func (in *ingress) unwatch(fd int) { _ = unix.EpollCtl(in.epoll, unix.EPOLL_CTL_DEL, fd, nil) }

func (in *ingress) watchShared() (err error) {
	for _, fd := range shared {
		err = errors.Join(err, in.watch(fd, unix.EPOLLIN|unix.EPOLLEXCLUSIVE))
	}
	return err
}

func (in *ingress) unwatchShared() {
	for _, fd := range shared {
		in.unwatch(fd)
	}
}

// pause leaves new connections to the other ingress, or to the kernel's queue, for
// a moment. Polling a listener that cannot be accepted from would spin.
func (in *ingress) pause() {
	in.unwatchShared()
	in.pausedUntil = in.now + board.Time(5*busyTick)
}

// await waits for events. While connections keep coming it does so behind the
// scheduler's back, which would otherwise pass the processor between threads around
// each wait. The other goroutines then get their turn in keepHouse.
func (in *ingress) await(events []unix.EpollEvent, busy bool) (count int, err error) {
	timeout := beatEvery
	switch {
	case busy:
		timeout = busyWait
	case len(in.queue) > 0 || len(in.parked) > 0 || in.pausedUntil != 0:
		timeout = busyTick
	case len(in.waiting) > 0:
		timeout = slowTick
	}
	if !busy {
		count, err = unix.EpollWait(in.epoll, events, int(timeout.Milliseconds()))
	} else if n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(in.epoll),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(timeout.Milliseconds()), 0, 0); errno != 0 {
		err = errno
	} else {
		count = int(n)
	}
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return count, os.NewSyscallError("epoll_pwait", err)
}
