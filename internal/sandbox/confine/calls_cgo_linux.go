//go:build cgo && (amd64 || arm64)

package confine

import "golang.org/x/sys/unix"

// cLibrary returns what a C library adds, which starts the threads of a build with cgo.
func cLibrary() []rule {
	return []rule{
		allow(unix.SYS_MPROTECT, third.is(unix.PROT_READ|unix.PROT_WRITE)), // a new stack
		allow(unix.SYS_BRK),
		allow(unix.SYS_RSEQ),
		allow(unix.SYS_SET_ROBUST_LIST),
		allow(unix.SYS_CLOCK_NANOSLEEP),
		allow(unix.SYS_SCHED_GETAFFINITY),
		// A filter cannot see the flags of clone3. The library falls back to clone.
		refuse(unix.SYS_CLONE3, unix.ENOSYS),
		// malloc counts the processors in /sys once there are many threads, and can do without.
		refuse(unix.SYS_OPENAT, unix.EACCES),
	}
}
