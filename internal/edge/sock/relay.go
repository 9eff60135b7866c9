package sock

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// ErrCutOff ends the input of a relayed connection that was not closed in good order.
var ErrCutOff = errors.New("the connection was cut off")

// AdoptRelayed takes over a non-blocking Unix socket whose peer relays another connection,
// and closes it on failure. Such a socket cannot be reset. So the peer passes on a proper end
// by closing only its sending side, and if it closes both, or dies, Read ends in ErrCutOff.
func AdoptRelayed(fd int) (*Conn, error) {
	return newConn(&Conn{fd: fd, readable: true, writable: true, relayed: true})
}

// endOfInput returns what it means that the peer sends no more.
func (c *Conn) endOfInput() error {
	if c.relayed {
		if _, errno := transfer(unix.SYS_SENDTO, c.fd, nil, unix.MSG_NOSIGNAL); errno == unix.EPIPE {
			return ErrCutOff
		}
	}
	return io.EOF
}
