package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// closeDescriptors leaves the standard three, and the epoll and eventfd that Go's timers
// and collector cannot do without. It returns the eventfd, which Go reads and writes.
func closeDescriptors() (wake int, err error) {
	// Go keeps the cgroup's files open, and reads them for its number of threads until
	// that is set. It opens its own two with the first timer.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	time.AfterFunc(time.Hour, func() {}).Stop()

	const folder = "/proc/self/fd/"
	open, err := os.ReadDir(folder)
	if err != nil {
		return 0, fmt.Errorf("%w; mount /proc", err)
	}
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd <= unix.Stderr || err != nil {
			continue
		}
		kind, _ := os.Readlink(folder + entry.Name())
		inherited := flags&unix.FD_CLOEXEC == 0
		switch {
		case !inherited && kind == "anon_inode:[eventfd]":
			wake = fd
		case inherited || kind != "anon_inode:[eventpoll]":
			_ = unix.Close(fd) // it is closed even after an error
		}
	}
	if wake == 0 {
		return 0, errors.New("the eventfd of Go's timers is not in " + folder)
	}
	return wake, nil
}
