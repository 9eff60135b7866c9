package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node"
)

// listen opens the listeners, or takes over an earlier ingress's.
func (e *estate) listen(config *node.Config, old *orphans) (err error) {
	inherited := old.listeners()
	public := []struct {
		name     string
		listener *node.Listener
		fd       *int
	}{{"http", &config.HTTP, &e.HTTP}, {"https", &config.HTTPS, &e.HTTPS}, {"health", &config.Health, &e.Health}}
	for i, l := range public {
		if *l.fd = -1; i < len(inherited) && inherited[i].Flag == l.listener.Flag {
			*l.fd, inherited[i].FD = inherited[i].FD, -1
		}
	}
	for i := range inherited {
		closeAll(&inherited[i].FD)
	}
	for _, l := range public {
		if l.listener.Flag == "" {
			continue
		}
		if *l.fd < 0 {
			if *l.fd, err = bind(l.name, l.listener.Flag, old); err != nil {
				return err
			}
		}
		l.listener.Bound = boundTo(*l.fd)
	}
	// Two writers must never share a data folder, and the old control has the admin address.
	old.stop(node.Agent, node.Control)
	if e.Admin, err = bind("admin", config.Admin.Flag, old); err != nil {
		return err
	}
	config.Admin.Bound = boundTo(e.Admin)
	return e.listenForPeers(&config.Peer, old)
}

// listenForPeers opens the link's listener. The address is the one that other nodes
// dial, and may belong to a router in between: then its port is opened on every interface.
func (e *estate) listenForPeers(peer *node.Listener, old *orphans) (err error) {
	if peer.Flag == "" {
		return nil
	}
	e.Annex.Peer, err = bind("peer", peer.Flag, old)
	if unknown := (*net.DNSError)(nil); errors.Is(err, unix.EADDRNOTAVAIL) || errors.As(err, &unknown) {
		_, port, _ := net.SplitHostPort(peer.Flag)
		e.Annex.Peer, err = bind("peer", ":"+port, old)
	}
	if err == nil {
		peer.Bound = boundTo(e.Annex.Peer)
	}
	return err
}

// foresee returns what the kernel is likely to make of an address.
func foresee(address string) netip.AddrPort {
	if bound, err := netip.ParseAddrPort(address); err == nil {
		return bound
	}
	_, port, _ := net.SplitHostPort(address)
	bound, _ := netip.ParseAddrPort("[::]:" + port) // zero for no address
	return bound
}

func boundTo(fd int) netip.AddrPort {
	address, _ := unix.Getsockname(fd) // cannot fail on a listener
	return sock.AddrPort(address)
}

func bind(flag, address string, old *orphans) (fd int, err error) {
	inUse := func() bool {
		fd, err = open(address, flag != "admin" && flag != "peer")
		return errors.Is(err, unix.EADDRINUSE)
	}
	if flag == "peer" {
		// An old link closes its listener as soon as it is told, and drains on.
		within(2*stopWithin, func() bool { return !inUse() || old.ask(node.Link, stopWithin) })
	}
	if flag == "peer" && err == nil {
		return fd, nil
	}
	if persists(inUse) && flag != "peer" && old.holdsPort(address) {
		// The address is spelt differently from last time, and overlaps.
		old.stop(node.Ingress)
		persists(inUse)
	}
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return -1, fmt.Errorf("cannot listen on %s: the address is already in use; stop what has it, or choose another --%s", address, flag)
	case errors.Is(err, os.ErrPermission):
		return -1, fmt.Errorf("cannot listen on %s: permission denied; grant CAP_NET_BIND_SERVICE, or choose a port from 1024 up for --%s", address, flag)
	case err != nil:
		return -1, fmt.Errorf("cannot listen on %s: %w; give --%s an address of this machine", address, err, flag)
	}
	return fd, nil
}

// open returns a non-blocking listener that this process does not poll.
func open(address string, public bool) (fd int, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return -1, err
	}
	defer listener.Close()
	raw, err := listener.(syscall.Conn).SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(controlErr, err); err != nil || !public {
		return fd, err
	}
	// Clients speak first, so ingress need not wake for one until it has.
	return fd, errors.Join(sock.Tune(fd), unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1))
}
