package ingress

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/h1"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// eagerLooks is how many pieces of a head are each looked at as they come. Every
// look starts from the first byte, so each later one waits a slow tick longer than
// the last: a head that trickles for its whole time gets about 36.
const eagerLooks = 16

// visitor is a connection that has not yet said which tenant it wants, or that has
// been refused and is being closed.
type visitor struct {
	fd    int
	kind  handoff.Kind
	peer  message.Peer
	since board.Time
	// proxied means that a PROXY protocol header is still to come.
	proxied bool
	spoke   bool
	head    bool // the request is a HEAD
	// seeksToken means that the request is for an HTTP-01 challenge.
	seeksToken bool
	looks      int
	looked     board.Time
	// unseen means that bytes have come since the last look.
	unseen  bool
	refused bool
	// retryAfter is how long a refusal tells it to wait.
	retryAfter time.Duration
	membership
}

// accept takes one connection, and reports whether there may be more.
func (in *ingress) accept(listener int) bool {
	if in.held() >= in.capacity && !in.makeRoom() {
		return false
	}
	var address unix.RawSockaddrInet6
	size := uint32(unsafe.Sizeof(address))
	fd, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener),
		uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	switch errno {
	case 0:
	case unix.EAGAIN:
		return false
	case unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM:
		return in.makeRoom()
	default:
		return true // that one connection had already failed
	}
	v := visitor{fd: int(fd), since: in.now, peer: message.Peer{Addr: peerAddress(&address)}}
	if listener == node.HTTPSFD {
		v.kind = handoff.Secure
	}
	v.proxied = in.ProxyProtocol && (len(in.TrustedProxies) == 0 || in.trusts(v.peer.Addr))
	if !in.look(&v) {
		in.keep(v)
	}
	return true
}

func (in *ingress) trusts(peer netip.AddrPort) bool {
	return slices.ContainsFunc(in.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(peer.Addr()) })
}

func peerAddress(raw *unix.RawSockaddrInet6) netip.AddrPort {
	address := netip.AddrFrom16(raw.Addr).Unmap()
	if raw.Family == unix.AF_INET {
		address = netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(raw)).Addr)
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&raw.Port))[:]))
}

// makeRoom frees a descriptor, at the cost of a visitor if need be. With none to
// free, it pauses and reports false.
func (in *ingress) makeRoom() bool {
	before := in.held()
	if in.reviewed != in.now {
		in.settle()
	}
	if in.held() < before || in.evict() {
		return true
	}
	in.pause()
	return false
}

// evict reports whether there was a visitor to dismiss.
func (in *ingress) evict() bool {
	v := in.firstToGo()
	if v != nil {
		in.count(board.Shed)
		in.count(board.Evicted)
		in.dismiss(v)
	}
	return v != nil
}

// keep waits for more from a visitor. The wait is edge-triggered: bytes that were
// only peeked at would wake a level-triggered one for ever.
func (in *ingress) keep(v visitor) {
	if in.watch(v.fd, unix.EPOLLIN|unix.EPOLLRDHUP|unix.EPOLLET) != nil {
		closeFD(v.fd)
		return
	}
	if in.enter(&v, sourceOf(v.peer.Addr, in.trusts(v.peer.Addr))); len(in.waiting) > min(maxVisitors, in.capacity/2+1) {
		in.evict()
	}
}

func (in *ingress) forget(v *visitor) {
	if v.source != nil {
		in.unwatch(v.fd)
		in.leave(v)
	}
}

func (in *ingress) dismiss(v *visitor) {
	in.forget(v)
	closeFD(v.fd)
}

func closeFD(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

func (in *ingress) revisit(v *visitor, events uint32) {
	ended := events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
	if v.looks >= eagerLooks && !ended {
		v.unseen = true
		return
	}
	if !in.look(v) && ended {
		in.dismiss(v)
	}
}

func (in *ingress) expireVisitors() {
	for element := in.byAge.Front(); element != nil; {
		v := element.Value.(*visitor)
		element = element.Next()
		late := in.now.Sub(v.since) >= message.HeadTimeout
		due := late || v.refused || in.now.Sub(v.looked) >= time.Duration(v.looks-eagerLooks)*slowTick
		if v.unseen && due && in.look(v) || !late {
			continue
		}
		if !v.refused {
			if in.count(board.TimedOut); v.spoke && v.kind == handoff.Plain {
				in.host = in.host[:0]
				in.refuse(v, message.ErrHeadTimeout)
				_, _ = receive(v.fd, in.buffer, unix.MSG_TRUNC) // or the close would be a reset
			}
		}
		in.dismiss(v)
	}
}

func receive(fd int, buffer []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), flags, 0, 0)
	return int(n), errno
}

// look acts on what a visitor has sent so far, and reports whether it has gone:
// to a worker, or for good.
func (in *ingress) look(v *visitor) bool {
	v.looks, v.looked = v.looks+1, in.now
	if v.unseen = false; v.refused {
		return in.discard(v)
	}
	n, errno := receive(v.fd, in.buffer[:message.MaxHead], unix.MSG_PEEK)
	if errno == unix.EAGAIN {
		return false
	}
	if errno != 0 || n == 0 {
		in.dismiss(v)
		return true
	}
	if isSounding(v, in.buffer[:n]) {
		return in.answerSounding(v)
	}
	if v.proxied {
		return in.readProxyHeader(v, in.buffer[:n])
	}
	v.spoke = true
	host, failure := in.findHost(v, in.buffer[:n])
	if failure == nil && host == nil {
		return false
	}
	if failure == nil && v.kind == handoff.Secure && string(host) == tunnel.ServerName {
		failure = in.passToHub(v)
	} else if failure == nil {
		failure = in.offer(v, host, nil)
	}
	if failure == nil {
		return true
	}
	in.refuse(v, failure)
	return in.discard(v)
}

func (in *ingress) readProxyHeader(v *visitor, data []byte) bool {
	size, client, err := parseProxy(data)
	if err != nil {
		in.count(board.Malformed)
		in.dismiss(v)
		return true
	}
	if size == 0 {
		return false
	}
	_, _ = receive(v.fd, in.buffer[:size], 0) // it is all there, and a broken socket shows in the next look
	if v.proxied = false; client.IsValid() {
		if v.peer.Addr = client; v.source != nil {
			in.leaveSource(v)
			in.joinSource(v, sourceOf(client, in.trusts(client)))
		}
	}
	return in.look(v)
}

var (
	errPlainOnTLS = message.Refusal(message.BadRequest, "this port speaks TLS; use https")
	errBadHello   = message.Refusal(message.BadRequest, "the ClientHello is malformed or over 64 KiB")
)

// findHost returns the canonical host that data asks for, in scratch space. With
// neither that nor a failure, more data is needed.
func (in *ingress) findHost(v *visitor, data []byte) (host []byte, failure *message.Failure) {
	in.host = in.host[:0]
	var authority []byte
	if v.kind == handoff.Plain {
		v.head, v.seeksToken = message.HasPrefixFold(data, "HEAD "), seeksToken(data)
		if authority, failure = h1.PeekHost(data); authority == nil || failure != nil {
			return nil, failure
		}
	} else {
		name, validating, err := serverName(data)
		switch {
		case errors.Is(err, errIncomplete) && len(data) < message.MaxHead:
			return nil, nil
		case errors.Is(err, errNotTLS):
			v.kind = handoff.Plain
			return nil, errPlainOnTLS
		case err != nil:
			return nil, errBadHello
		}
		authority, v.peer.Validating = []byte(name), validating
	}
	var valid bool
	if in.host, valid = message.AppendHost(in.host, authority); !valid {
		return nil, message.HostFailure(authority)
	}
	return in.host, nil
}
