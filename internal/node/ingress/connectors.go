package ingress

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// hubQueue is the send buffer towards the hub, which holds some 80 sockets. The kernel limits
// the descriptors that one user has on their way, and the rest are for tenants' clients.
const hubQueue = 32 << 10

var (
	errNoTunnels = message.Refusal(message.UnknownHost, "the node has no tunnels")
	errHubIsBusy = message.Refusal(message.Overloaded, "the hub cannot take the connection")
)

// connectors is the way of those who ask for the hub. Ingress keeps no copy of their
// sockets: a connector that is dropped dials again.
type connectors struct {
	hubLine node.HubLine
	// hubFD is open to the process hubPID, unless that is zero.
	hubFD, hubPID int
	hubFailed     board.Time
}

// passToHub is offer for a connector.
func (in *ingress) passToHub(v *visitor) *message.Failure {
	pid := in.hubLine.PID()
	if pid != in.hubPID {
		in.hangUpOnHub()
	}
	if pid == 0 {
		return errNoTunnels
	}
	if in.hubPID == 0 && !in.callHub(pid) {
		return errHubIsBusy
	}
	address := v.peer.Addr.Addr().As16()
	in.note = binary.LittleEndian.AppendUint16(append(in.note[:0], address[:]...), v.peer.Addr.Port())
	if err := handoff.Send(in.hubFD, in.note, v.fd); err != nil {
		if err != unix.EAGAIN { //nolint:errorlint // a bare errno
			in.hangUpOnHub()
		}
		return errHubIsBusy
	}
	in.count(board.HandedOff)
	in.dismiss(v)
	return nil
}

func (in *ingress) callHub(pid int) bool {
	if in.now.Sub(in.hubFailed) < slowTick {
		return false
	}
	fd, err := in.hubLine.OpenForCallers()
	if err != nil {
		in.hubFailed = in.now
		return false
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, hubQueue) // the default is a bound too
	in.hubFD, in.hubPID = fd, pid
	return true
}

func (in *ingress) hangUpOnHub() {
	if in.hubPID != 0 {
		closeFD(in.hubFD)
		in.hubPID = 0
	}
}
