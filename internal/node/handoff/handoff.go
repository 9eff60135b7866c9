// Package handoff passes sockets between a node's processes.
//
// Ingress has a channel to each worker, and all workers share one back. A channel
// is a socket pair that the supervisor holds open, so what is queued for a worker
// that dies goes to its successor. No call here blocks.
package handoff

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Kind says what a socket is.
type Kind uint8

// The kinds of socket.
const (
	// Plain is a client's connection that speaks HTTP/1.
	Plain Kind = iota
	// Secure is a client's connection that starts with a ClientHello.
	Secure
	// Relayed is a worker's connection that carries one request of a client's.
	Relayed
	// Idle is a Plain connection between two requests, on its way to a worker's
	// successor. Its Buffered is no input, but the host that it last asked for.
	Idle
)

// Note travels with a socket.
type Note struct {
	// Ticket is zero on the way back to ingress.
	Ticket board.Ticket
	Kind   Kind
	Peer   message.Peer
	// Host is canonical, and names the tenant.
	Host []byte
	// Buffered is input that has already left the socket.
	Buffered []byte
}

const (
	fixedSize = 8 + 16 + 2 + 2 + 3
	// MaxSize is the size of the largest note.
	MaxSize = fixedSize + 255 + message.MaxHead
)

// A release drops the flags that it does not know, so the lack of one must be safe.
const (
	flagHTTP2 = 1 << iota
	flagForwarded
	flagValidating
	flagVouched
)

// Append appends the note's encoding.
func (n *Note) Append(out []byte) []byte {
	address := n.Peer.Addr.Addr().As16()
	out = append(binary.LittleEndian.AppendUint64(out, uint64(n.Ticket)), address[:]...)
	out = binary.LittleEndian.AppendUint16(out, n.Peer.Addr.Port())
	out = binary.LittleEndian.AppendUint16(out, n.Peer.TLS)
	var flags byte
	if n.Peer.HTTP2 {
		flags |= flagHTTP2
	}
	if n.Peer.Forwarded {
		flags |= flagForwarded
	}
	if n.Peer.Validating {
		flags |= flagValidating
	}
	if n.Peer.Vouched {
		flags |= flagVouched
	}
	return append(append(append(out, flags, byte(n.Kind), byte(len(n.Host))), n.Host...), n.Buffered...)
}

// Parse decodes a note, which refers to data.
func Parse(data []byte) (Note, bool) {
	if len(data) < fixedSize || len(data) < fixedSize+int(data[30]) || Kind(data[29]) > Idle {
		return Note{}, false
	}
	address := netip.AddrFrom16([16]byte(data[8:24])).Unmap()
	hostEnd := fixedSize + int(data[30])
	return Note{
		Ticket: board.Ticket(binary.LittleEndian.Uint64(data)),
		Peer: message.Peer{
			Addr:       netip.AddrPortFrom(address, binary.LittleEndian.Uint16(data[24:])),
			TLS:        binary.LittleEndian.Uint16(data[26:]),
			HTTP2:      data[28]&flagHTTP2 != 0,
			Forwarded:  data[28]&flagForwarded != 0,
			Validating: data[28]&flagValidating != 0,
			Vouched:    data[28]&flagVouched != 0,
		},
		Kind:     Kind(data[29]),
		Host:     data[fixedSize:hostEnd],
		Buffered: data[hostEnd:],
	}, true
}

// NewChannel returns the two ends of a channel.
func NewChannel() (send, receive int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return ends[0], ends[1], os.NewSyscallError("socketpair", err)
}

// rights is a control message that carries one descriptor.
type rights struct {
	header unix.Cmsghdr
	fd     int32
}

// transfer is sendmsg or recvmsg, without the scheduler or the heap.
func transfer(call uintptr, channel int, data []byte, control *rights, flags uintptr) (int, unix.Errno) {
	vector := unix.Iovec{Base: unsafe.SliceData(data)}
	vector.SetLen(len(data))
	header := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(control))}
	header.SetControllen(unix.CmsgLen(4))
	n, _, errno := unix.RawSyscall(call, uintptr(channel), uintptr(unsafe.Pointer(&header)), flags|unix.MSG_DONTWAIT)
	return int(n), errno
}

// Send queues data, which is not empty, with a copy of fd. A full channel is EAGAIN.
func Send(channel int, data []byte, fd int) error {
	control := rights{header: unix.Cmsghdr{Level: unix.SOL_SOCKET, Type: unix.SCM_RIGHTS}, fd: int32(fd)}
	control.header.SetLen(unix.CmsgLen(4))
	if _, errno := transfer(unix.SYS_SENDMSG, channel, data, &control, unix.MSG_NOSIGNAL); errno != 0 {
		return errno
	}
	return nil
}

// ErrClosed means that no process can send on the channel any more.
var ErrClosed = errors.New("the channel is closed")

// Receive takes the next message into buffer. An empty channel is EAGAIN. fd is -1
// where this process had no descriptor free, and the socket was dropped.
func Receive(channel int, buffer []byte) (data []byte, fd int, err error) {
	control := rights{fd: -1}
	n, errno := transfer(unix.SYS_RECVMSG, channel, buffer, &control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errno != 0:
		return nil, -1, errno
	case n == 0:
		return nil, -1, ErrClosed
	}
	return buffer[:n], int(control.fd), nil
}
