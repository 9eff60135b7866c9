package nameserver

import (
	"context"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
)

// batchSize is the most datagrams in one system call.
const batchSize = 64

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// datagram is the memory of one query and its reply.
type datagram struct {
	// peer has room for either family.
	peer unix.RawSockaddrInet6
	// local is the address that was asked, on a wildcard listener.
	local struct {
		unix.Cmsghdr
		info unix.Inet6Pktinfo
		_    [4]byte
	}
	in, out unix.Iovec
	query   [maxQuery]byte
	reply   [maxUDPReply]byte
}

func (d *datagram) source() netip.Addr {
	if d.peer.Family == unix.AF_INET {
		return netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&d.peer)).Addr)
	}
	return netip.AddrFrom16(d.peer.Addr).Unmap()
}

// unpin leaves the reply's interface to the routing table, since it need not be the query's.
func (d *datagram) unpin() {
	if d.local.Level == unix.IPPROTO_IP {
		(*unix.Inet4Pktinfo)(unsafe.Pointer(&d.local.info)).Ifindex = 0
	} else {
		d.local.info.Ifindex = 0
	}
}

// batch is one reader's memory.
type batch struct {
	datagrams        [batchSize]datagram
	queries, replies [batchSize]mmsghdr
}

// arm makes a place ready for a query.
func (b *batch) arm(i int) {
	d, header := &b.datagrams[i], &b.queries[i].Msghdr
	d.in.Base, d.out.Base = &d.query[0], &d.reply[0]
	d.in.SetLen(len(d.query))
	header.Name, header.Namelen = (*byte)(unsafe.Pointer(&d.peer)), unix.SizeofSockaddrInet6
	header.Iov, header.Iovlen, header.Control = &d.in, 1, (*byte)(unsafe.Pointer(&d.local))
	header.SetControllen(int(unsafe.Sizeof(d.local)))
}

// receive waits for a query, and returns how many there are.
func (b *batch) receive(fd int) int {
	count, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&b.queries)), batchSize, unix.MSG_WAITFORONE, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(count)
}

// answer answers the first count queries, and returns how many replies there are.
func (b *batch) answer(r *responder, count int) (replies int) {
	now := r.limiter.now()
	for i := range count {
		d, received := &b.datagrams[i], &b.queries[i]
		if reply := r.overUDP(d.reply[:0], d.query[:received.size], d.source(), now); reply != nil {
			d.unpin()
			d.out.SetLen(len(reply))
			b.replies[replies] = *received
			b.replies[replies].Iov = &d.out
			replies++
		}
		b.arm(i)
	}
	return replies
}

// send never waits, and returns how many of the first count replies the kernel refused.
func (b *batch) send(fd, count int) (unsent uint64) {
	for at := 0; at < count; {
		sent, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, uintptr(fd), uintptr(unsafe.Pointer(&b.replies[at])), uintptr(count-at), unix.MSG_DONTWAIT, 0, 0)
		if errno != 0 {
			sent = 1
			unsent++
		}
		at += int(sent)
	}
	return unsent
}

// serveUDP returns when ctx has ended and the socket has been shut down.
func (s *Server) serveUDP(ctx context.Context, fd int) {
	r, b := &responder{Server: s, dice: new(policy.Dice)}, new(batch)
	for i := range batchSize {
		b.arm(i)
	}
	for count := b.receive(fd); ctx.Err() == nil; count = b.receive(fd) {
		if unsent := b.send(fd, b.answer(r, count)); unsent > 0 {
			s.counts.unsent.Add(unsent)
		}
	}
}
