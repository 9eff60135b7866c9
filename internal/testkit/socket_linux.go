package testkit

import (
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Connection returns the two ends of a loopback connection: a client's, which ends
// with the test and never waits for ever, and a non-blocking descriptor, as ingress
// would pass it on. The caller owns the descriptor.
func Connection(t testing.TB) (*net.TCPConn, int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	Check(t, client.SetDeadline(time.Now().Add(Patience)))
	server, err := listener.Accept()
	Check(t, err)
	defer server.Close()
	raw, err := server.(syscall.Conn).SyscallConn()
	Check(t, err)
	var fd int
	Check(t, raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }))
	Check(t, err)
	return client.(*net.TCPConn), fd
}
