package loan

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

var (
	errSilent = errors.New("it does not answer")
	errLate   = errors.New("the job's time is up")
)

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

// impatient is a borrower's connection. It fails with errLate at the deadline, and with
// errSilent once the lender has made no progress for Silence.
type impatient struct {
	net.Conn
	deadline time.Time
}

// Read counts the silence in separate waits, so that a pause of this process condemns no lender.
func (c *impatient) Read(p []byte) (int, error) {
	for range Silence / beatEvery {
		_ = c.SetReadDeadline(c.within(beatEvery))
		n, err := c.Conn.Read(p)
		if n > 0 {
			return n, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
	}
	return 0, c.overdue()
}

func (c *impatient) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 64<<10) {
		_ = c.SetWriteDeadline(c.within(Silence))
		n, err := c.Conn.Write(part)
		if written += n; errors.Is(err, os.ErrDeadlineExceeded) {
			return written, c.overdue()
		} else if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *impatient) within(patience time.Duration) time.Time {
	return time.Now().Add(min(patience, time.Until(c.deadline)))
}

func (c *impatient) overdue() error {
	if time.Until(c.deadline) <= 0 {
		return errLate
	}
	return errSilent
}
