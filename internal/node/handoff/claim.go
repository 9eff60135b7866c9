package handoff

import (
	"errors"
	"fmt"
	"net"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

// Claim gives take each socket that ingress offers and that the caller wins, until the
// channel ends. The note is valid until take returns. heard is called for every offer,
// since even a stale one shows that the channel is being read.
func Claim(b *board.Board, channel *sock.Conn, heard func(), take func(note Note, fd int)) error {
	buffer := make([]byte, MaxSize)
	var data []byte
	var fd int
	receive := func(channel int) (err error) {
		data, fd, err = Receive(channel, buffer)
		return err
	}
	for {
		if err := channel.Receive(receive); err != nil {
			return UnlessClosed(err)
		}
		if heard(); fd < 0 {
			continue // ingress will take it back, and try another seat
		}
		if note, ok := Parse(data); ok && b.CloseOffer(note.Ticket) {
			take(note, fd)
		} else {
			_ = unix.Close(fd) // it is another's by now, so it is not shut down
		}
	}
}

// UnlessClosed returns a failure to receive, or nil where the channel has only ended.
func UnlessClosed(err error) error {
	if errors.Is(err, net.ErrClosed) || errors.Is(err, ErrClosed) {
		return nil
	}
	return fmt.Errorf("receiving a socket: %w", err)
}
