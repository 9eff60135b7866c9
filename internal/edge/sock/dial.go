package sock

import (
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Dial opens a TCP connection to address.
func Dial(address netip.AddrPort, timeout time.Duration) (*Conn, error) {
	family, target := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err = Tune(fd); err == nil {
		err = unix.Connect(fd, target)
	}
	if err != nil && err != unix.EINPROGRESS { //nolint:errorlint // a bare errno
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("connect", err)
	}
	c, err := newConn(&Conn{fd: fd})
	if err != nil {
		return nil, err
	}
	if err := c.awaitConnected(timeout); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) awaitConnected(timeout time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	deadline := after(timeout)
	if err := c.await(&c.writable, &deadline); err != nil {
		return err
	}
	errno, err := unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		err = unix.Errno(errno)
	}
	return os.NewSyscallError("connect", err)
}

// Tune makes a TCP socket send at once, and notice within two minutes a peer that
// has vanished. Sockets accepted from a tuned listener are tuned.
func Tune(fd int) error {
	for _, option := range [][3]int{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 60},
		{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 15},
		{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 4},
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
	} {
		if err := unix.SetsockoptInt(fd, option[0], option[1], option[2]); err != nil {
			return err
		}
	}
	return nil
}

// AddrPort converts an IP socket address. An IPv4-mapped address becomes IPv4.
func AddrPort(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
