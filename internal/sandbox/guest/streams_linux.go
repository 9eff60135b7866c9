package guest

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// streams returns standard input and output. It must be called before confinement.
//
// Each ordinary system call wakes Go's monitor thread, which then polls for a while, at
// several times the cost of a light run. So orders are awaited in Go's poller, and reads
// and writes are made without telling the scheduler.
func streams() (io.Reader, io.Writer) {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 || unix.SetNonblock(unix.Stdin, true) != nil {
		return os.Stdin, os.Stdout
	}
	// SyscallConn fails only for a nil file.
	conn, _ := os.NewFile(uintptr(unix.Stdin), "orders").SyscallConn()
	in := &input{conn: conn}
	in.attempt = in.readNow
	return in, output{}
}

type input struct {
	conn syscall.RawConn
	// attempt is readNow, bound once so that a read allocates nothing. The rest is its state.
	attempt func(uintptr) bool
	buffer  []byte
	count   int
	errno   syscall.Errno
}

func (in *input) Read(buffer []byte) (int, error) {
	in.buffer = buffer
	err := in.conn.Read(in.attempt)
	switch in.buffer = nil; {
	case err != nil:
		return 0, err
	case in.errno != 0:
		return 0, in.errno
	case in.count == 0:
		return 0, io.EOF
	}
	return in.count, nil
}

func (in *input) readNow(fd uintptr) (done bool) {
	in.count, in.errno = transfer(unix.SYS_READ, fd, in.buffer)
	return in.errno != unix.EAGAIN
}

type output struct{}

func (output) Write(data []byte) (written int, err error) {
	for written < len(data) {
		count, errno := transfer(unix.SYS_WRITE, uintptr(unix.Stdout), data[written:])
		if errno != 0 {
			return written, errno
		}
		written += count
	}
	return written, nil
}

func transfer(call, fd uintptr, data []byte) (int, syscall.Errno) {
	for {
		count, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		if errno != unix.EINTR {
			return int(count), errno
		}
	}
}
