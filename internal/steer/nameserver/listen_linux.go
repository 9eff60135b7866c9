package nameserver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// portTries is how many of the kernel's TCP ports are tried for one that is free for UDP too.
	portTries = 20
	// receiveBuffer holds a burst of some thousands of queries, where the kernel allows it.
	receiveBuffer = 4 << 20
	maxReaders    = 8
)

// Listener is one address, for both UDP and TCP.
type Listener struct {
	tcp *net.TCPListener
	// udp blocks, and is kept from Go's poller, which would wake a thread for each reply sent.
	udp int
}

// Listen binds HOST:PORT. With no host or an unspecified one it takes both families, and with port 0 any port.
func Listen(address string) (*Listener, error) {
	wanted, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		tcp, err := net.ListenTCP("tcp", wanted)
		if err != nil {
			return nil, err
		}
		l := &Listener{tcp: tcp}
		if l.udp, err = listenUDP(l.Addr()); err == nil {
			return l, nil
		}
		_ = tcp.Close()
		if wanted.Port != 0 || try == portTries || !errors.Is(err, unix.EADDRINUSE) {
			return nil, err
		}
	}
}

func listenUDP(address netip.AddrPort) (fd int, err error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return -1, err
	}
	defer conn.Close()
	_ = conn.SetReadBuffer(receiveBuffer)
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	if failure := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); failure != nil || err != nil {
		return -1, cmp.Or(failure, err)
	}
	err = unix.SetNonblock(fd, false)
	// A reply must come from the address that was asked, which a wildcard has to be told.
	switch {
	case err != nil || !address.Addr().IsUnspecified():
	case address.Addr().Is4():
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	default:
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, os.NewSyscallError("setsockopt", err)
}

// Addr returns the address that is bound.
func (l *Listener) Addr() netip.AddrPort {
	bound := l.tcp.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port())
}

// Close frees the address. Call it once, and not during Serve.
func (l *Listener) Close() {
	_ = l.tcp.Close()
	_ = unix.Close(l.udp)
}

// Serve answers at a listener until ctx ends.
func (s *Server) Serve(ctx context.Context, l *Listener) {
	var serving sync.WaitGroup
	// Half of the processors are left for probes and TCP, so that a flood stops neither.
	for range min(max(runtime.GOMAXPROCS(0)/2, 1), maxReaders) {
		serving.Go(func() { s.serveUDP(ctx, l.udp) })
	}
	serving.Go(func() { s.serveTCP(ctx, l.tcp) })
	<-ctx.Done()
	_ = unix.Shutdown(l.udp, unix.SHUT_RD) // It fails for want of a peer, but wakes the readers.
	serving.Wait()
}
