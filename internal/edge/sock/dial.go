package sock

import (
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Dial opens a TCP connection to address.
func Dial(address netip.AddrPort, timeout time.Duration) (*Conn, error) {
	return DialFrom(netip.Addr{}, address, timeout)
}

// DialFrom is Dial from a source address, unless that is zero. The kernel picks the port
// once it knows the target, so each target has all of the source's ports.
func DialFrom(source netip.Addr, address netip.AddrPort, timeout time.Duration) (*Conn, error) {
	family, target := sockaddr(address)
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err = Tune(fd); err == nil && source.IsValid() {
		_, local := sockaddr(netip.AddrPortFrom(source, 0))
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) // without it, targets share the ports
		err = unix.Bind(fd, local)
	}
	if err == nil {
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

func sockaddr(address netip.AddrPort) (family int, _ unix.Sockaddr) {
	if address.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// CheckSource returns why connections cannot come from an address, or nil. It sends nothing.
func CheckSource(source netip.Addr) error {
	family, local := sockaddr(netip.AddrPortFrom(source, 0))
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.Bind(fd, local); err != nil {
		return err
	}
	// A broadcast address can be bound too, but not connected to.
	if local, err = unix.Getsockname(fd); err != nil {
		return err
	}
	return unix.Connect(fd, local)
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
