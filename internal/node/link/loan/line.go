package loan

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

var errSilent = errors.New("it does not answer")

// line is a connection, as either side reads it.
type line struct {
	net.Conn
	in *bufio.Reader
	// messages reads through in, and has no buffer of its own.
	messages *sandbox.Reader
}

func newLine(conn net.Conn) *line {
	in := bufio.NewReader(conn)
	return &line{conn, in, sandbox.NewReader(in)}
}

// nextSize returns that of the sandbox's message which comes next, and leaves it unread.
func (ln *line) nextSize() (int, error) {
	const sizeSize = 4
	size, err := ln.in.Peek(sizeSize)
	if err != nil {
		return 0, err
	}
	return sizeSize + int(binary.LittleEndian.Uint32(size)), nil
}

// impatient is a borrower's connection. Its reads fail with errSilent once the lender has
// said nothing for Silence, or at the deadline.
type impatient struct {
	net.Conn
	deadline time.Time
}

func (c *impatient) SetDeadline(t time.Time) error {
	c.deadline = t
	return c.SetWriteDeadline(t)
}

// Read counts the silence in separate waits, so that a pause of this process condemns no lender.
func (c *impatient) Read(p []byte) (int, error) {
	for range Silence / beatEvery {
		_ = c.SetReadDeadline(time.Now().Add(min(beatEvery, time.Until(c.deadline))))
		n, err := c.Conn.Read(p)
		if n > 0 {
			return n, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
	}
	return 0, errSilent
}
