package meter

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

var statm = sync.OnceValue(func() int {
	fd, _ := unix.Open("/proc/self/statm", unix.O_RDONLY|unix.O_CLOEXEC, 0) // reads then fail
	return fd
})

// Resident returns the process's resident bytes as the kernel counts them, and the
// part of them that is neither a file's nor shared. Without /proc, both are zero. It
// bypasses the scheduler, so no other goroutine gets a turn.
func Resident() (all, own int64) {
	var text [160]byte
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(statm()), uintptr(unsafe.Pointer(&text)), uintptr(len(text)), 0, 0, 0)
	if errno != 0 {
		return 0, 0
	}
	var pages [3]int64 // mapped, resident, shared
	for i, rest := 0, text[:n]; i < len(pages); i++ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte(" "))
		pages[i], _ = strconv.ParseInt(string(field), 10, 64)
	}
	page := int64(os.Getpagesize())
	return pages[1] * page, (pages[1] - pages[2]) * page
}
