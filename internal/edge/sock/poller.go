// Package sock is the worker's sockets: a net.Conn that knows whether it is
// readable without asking the kernel.
//
// Go's own poller forgets readiness between calls, so each exchange pays for a
// read that is bound to fail. This one keeps edge-triggered state for every
// socket. That also tells, at no cost, that an idle origin connection has closed
// or a waiting client has left, and lets an idle connection hold no buffer.
package sock

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is one epoll set, which Go's poller watches as a single descriptor.
type poller struct {
	fd int

	mu     sync.Mutex
	conns  []*Conn // by descriptor
	serial int32   // tells a descriptor's owners apart

	polling sync.Mutex
	events  [256]unix.EpollEvent
}

var processPoller = sync.OnceValues(func() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	raw, err := os.NewFile(uintptr(fd), "epoll").SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &poller{fd: fd}
	go func() {
		err := raw.Read(func(uintptr) bool {
			p.poll()
			return false
		})
		panic(fmt.Sprintf("sock: the poller stopped: %v", err))
	}()
	return p, nil
})

func (p *poller) add(c *Conn) error {
	p.mu.Lock()
	p.serial++
	c.serial = p.serial
	if missing := c.fd + 1 - len(p.conns); missing > 0 {
		p.conns = append(p.conns, make([]*Conn, missing)...)
	}
	p.conns[c.fd] = c
	p.mu.Unlock()
	event := unix.EpollEvent{
		Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET,
		Fd:     int32(c.fd),
		Pad:    c.serial,
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, c.fd, &event))
}

// remove must come before close: while another process has the socket open,
// closing it here would leave the registration behind.
func (p *poller) remove(fd int) {
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil) // fails only where add did
	p.mu.Lock()
	p.conns[fd] = nil
	p.mu.Unlock()
}

// poll hands out the events that are waiting, and never blocks.
func (p *poller) poll() {
	p.polling.Lock()
	defer p.polling.Unlock()
	for {
		count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT,
			uintptr(p.fd), uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), 0, 0, 0)
		if errno == unix.EINTR {
			continue
		}
		if errno != 0 {
			panic(os.NewSyscallError("epoll_pwait", errno))
		}
		for _, event := range p.events[:count] {
			p.mu.Lock()
			c := p.conns[event.Fd]
			p.mu.Unlock()
			if c != nil && c.serial == event.Pad {
				c.notify(event.Events)
			}
		}
		if int(count) < len(p.events) {
			return
		}
	}
}

// yield gives every other ready connection a turn. The runtime would wait 10 ms
// before it interrupted a transfer that never blocks.
func (p *poller) yield() {
	p.poll()
	runtime.Gosched()
}
