package hub

import (
	"container/list"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// takeCallers serves the sockets that an ingress passes, until it hangs up.
func (h *hub) takeCallers(ingress *net.UnixConn) {
	raw, err := ingress.SyscallConn()
	if err != nil {
		return
	}
	for buffer := make([]byte, node.CallerSize); ; {
		var note []byte
		var fd int
		if raw.Read(func(channel uintptr) bool {
			note, fd, err = handoff.Receive(int(channel), buffer)
			return !errors.Is(err, unix.EAGAIN)
		}) != nil || err != nil {
			return
		}
		if fd >= 0 && len(note) == node.CallerSize {
			h.receive(fd, netip.AddrPortFrom(netip.AddrFrom16([16]byte(note)).Unmap(), binary.LittleEndian.Uint16(note[16:])))
		} else if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

func (h *hub) receive(fd int, from netip.AddrPort) {
	file := os.NewFile(uintptr(fd), "connector")
	conn, err := net.FileConn(file)
	if _ = file.Close(); err != nil {
		return
	}
	c := &caller{Conn: conn, hub: h, from: from}
	if c.place = h.door.enter(conn, from.Addr()); c.place == nil {
		h.shared.Refused.Add(1)
		_ = conn.Close()
		return
	}
	go c.serve()
}

// caller is the connection of one who asks to be a connector.
type caller struct {
	net.Conn
	hub *hub
	// from is the true client, also behind a load balancer.
	from  netip.AddrPort
	place *list.Element
	// tenant is set once it is admitted.
	tenant string
}

// RemoteAddr implements net.Conn.
func (c *caller) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.from) }

// Admit is called by package tunnel for a good token, and reports whether its tenant has room.
func (c *caller) Admit(name tunnel.Name) bool {
	h := c.hub
	if !h.connectors.take(name.Tenant) {
		return false
	}
	c.tenant = name.Tenant
	h.door.leave(c.place)
	h.door.befriend(c.from.Addr())
	h.shared.Admitted.Add(1)
	return true
}

func (c *caller) serve() {
	defer c.Close()
	h := c.hub
	if h.tunnels.Serve(c); c.tenant != "" {
		h.connectors.give(c.tenant)
		return
	}
	h.door.leave(c.place)
	h.shared.Refused.Add(1)
}
