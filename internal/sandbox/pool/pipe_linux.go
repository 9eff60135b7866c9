package pool

import (
	"io"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pipe is this process's end of one. Its calls never block, so they are made behind the
// scheduler's back, which would otherwise wake a thread to stand in for the caller's.
type pipe struct {
	file *os.File
	raw  syscall.RawConn
	call uintptr
	// wait is raw's Read or Write. step and once make one call, on buffer, for n and err.
	wait   func(func(fd uintptr) bool) error
	step   func(fd uintptr) bool
	once   func(fd uintptr)
	buffer []byte
	n      int
	err    error
}

// newPipe also returns the child's end.
func newPipe(outward bool) (p *pipe, theirs *os.File, err error) {
	p = &pipe{call: unix.SYS_READ}
	if p.file, theirs, err = os.Pipe(); err != nil {
		return p, nil, err
	}
	if outward {
		p.file, theirs, p.call = theirs, p.file, unix.SYS_WRITE
	}
	if p.raw, err = p.file.SyscallConn(); err != nil {
		return p, theirs, err
	}
	if p.wait = p.raw.Read; outward {
		p.wait = p.raw.Write
	}
	p.step, p.once = p.attempt, func(fd uintptr) { p.attempt(fd) }
	return p, theirs, nil
}

func (p *pipe) attempt(fd uintptr) (done bool) {
	n, _, errno := unix.RawSyscall(p.call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p.buffer))), uintptr(len(p.buffer)))
	switch {
	case errno == unix.EAGAIN:
		return false
	case errno != 0:
		p.err = errno
	case n == 0:
		p.err = io.EOF
	default:
		p.n = int(n)
	}
	return true
}

// try moves what it can of b at once, which may be nothing.
func (p *pipe) try(b []byte) (int, error) {
	p.buffer = b
	return p.outcome(p.raw.Control(p.once))
}

// move waits until it has moved some of b, or fails with os.ErrDeadlineExceeded.
func (p *pipe) move(b []byte, until time.Time) (int, error) {
	p.buffer = b
	_ = p.file.SetDeadline(until) // it fails only where the wait does
	return p.outcome(p.wait(p.step))
}

func (p *pipe) outcome(err error) (int, error) {
	n := p.n
	if err == nil {
		err = p.err
	}
	p.buffer, p.n, p.err = nil, 0, nil
	return n, err
}

func (p *pipe) close() { _ = p.file.Close() }
