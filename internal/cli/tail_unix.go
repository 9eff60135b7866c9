//go:build unix

package cli

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// whenUnread calls gone once out is a pipe that has lost its reader, without waiting for a write to fail.
func whenUnread(out io.Writer, gone func()) {
	file, ok := out.(*os.File)
	if !ok {
		return
	}
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	go func() {
		pipe, err := []unix.PollFd{{Fd: int32(file.Fd())}}, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(pipe, -1)
		}
		if pipe[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			gone()
		}
	}()
}
