package engine

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
)

// reserve returns zeros that take no memory until they are written.
func reserve(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err == nil {
		// One huge page would be several times all that most scripts need. Not every kernel has them.
		_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	}
	return memory, err
}

func unreserve(memory []byte) { _ = unix.Munmap(memory) }

// discard turns reserved memory, from the start of a page, back into zeros.
func discard(memory []byte) {
	if unix.Madvise(memory, unix.MADV_DONTNEED) != nil {
		clear(memory)
	}
}

// processorTime returns how much this process has had.
func processorTime() time.Duration {
	var now unix.Timespec
	// Unlike unix.ClockGettime, this does not wake Go's monitor thread.
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_PROCESS_CPUTIME_ID, uintptr(unsafe.Pointer(&now)), 0); errno != 0 {
		return wallTime()
	}
	return time.Duration(now.Nano())
}

// useUTC keeps the C library from looking for the machine's time zone.
func (m *machine) useUTC() {
	libc.Xsetenv(m.tls, m.place("TZ"), m.place("UTC0"), 1)
}
