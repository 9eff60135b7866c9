package worker

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// toIngress sends a socket to be placed again, and closes this process's copy.
func toIngress(note *handoff.Note, fd int) error {
	defer unix.Close(fd)
	return handoff.Return(node.ReturnFD, note, fd)
}

// Relay implements edge.Directory.
func (*directory) Relay(host []byte, peer message.Peer) (*sock.Conn, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	if err := toIngress(&handoff.Note{Kind: handoff.Relayed, Peer: peer, Host: host}, ends[1]); err != nil {
		_ = unix.Close(ends[0])
		return nil, err
	}
	return sock.Adopt(ends[0])
}

// HandBack implements edge.Directory. Where ingress cannot take the connection, the
// client sees it close between two requests.
func (d *directory) HandBack(conn *sock.Conn, host []byte, peer message.Peer, unread []byte) {
	kind := handoff.Plain
	switch {
	case unread == nil: // nothing has been read, so its handshake is still to come
		if kind = handoff.Secure; !d.Bounce(peer) {
			_ = conn.Close()
			return
		}
	case len(unread) == 0:
		kind, unread = handoff.Idle, host
	case peer.TLS != 0: // a client's own connection cannot change workers after that
		kind = handoff.Relayed
	}
	if fd, err := conn.Detach(); err == nil {
		_ = toIngress(&handoff.Note{Kind: kind, Peer: peer, Host: host, Buffered: unread}, fd)
	}
}
