package node

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Credentials returns the kernel's word on who is at the other end of a socket.
func Credentials(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(controlErr, err)
}

// SameUser reports whether the process at the other end is of this one's user. An abstract socket has
// no permissions, so both of its ends ask.
func SameUser(conn *net.UnixConn) bool {
	peer, err := Credentials(conn)
	return err == nil && int(peer.Uid) == os.Geteuid()
}
