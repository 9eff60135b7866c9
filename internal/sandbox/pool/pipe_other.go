//go:build !linux

package pool

import (
	"io"
	"net"
	"os"
	"time"
)

// pipe is this process's end of one. Not every system's pipes have deadlines, so a
// goroutine copies between the real one and one in memory.
type pipe struct {
	conn net.Conn
	call func([]byte) (int, error)
}

// newPipe also returns the child's end.
func newPipe(outward bool) (*pipe, *os.File, error) {
	near, far := net.Pipe()
	p := &pipe{conn: near, call: near.Read}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return p, nil, err
	}
	var to io.WriteCloser = far
	var from io.ReadCloser = ours
	if outward {
		to, from, theirs, p.call = theirs, far, ours, near.Write
	}
	go func() {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}()
	return p, theirs, nil
}

// try moves what it can of b at once, which here is nothing.
func (p *pipe) try([]byte) (int, error) { return 0, nil }

// move waits until it has moved some of b, or fails with os.ErrDeadlineExceeded.
func (p *pipe) move(b []byte, until time.Time) (int, error) {
	_ = p.conn.SetDeadline(until) // it fails only where the call does
	n, err := p.call(b)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (p *pipe) close() { _ = p.conn.Close() }
