package platform

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// mapped counts the bytes of this process's mappings.
var mapped atomic.Int64

// mapping is a file in memory, until the collector finds the mapping itself unreachable.
// What is made of its bytes may be used only within read, and nothing of them may outlast that.
type mapping struct {
	bytes []byte
	// The last byte that is not zero is at end, and is last. What has been cut off a file
	// faults or reads as zeros, so that byte shows any cut that matters.
	end  int
	last byte
}

func newMapping(file *os.File, size int) (*mapping, error) {
	bytes, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	m := &mapping{bytes: bytes}
	mapped.Add(int64(size))
	runtime.AddCleanup(m, func(bytes []byte) {
		_ = unix.Munmap(bytes) // fails only for what is not mapped
		mapped.Add(-int64(len(bytes)))
	}, bytes)
	if !m.read(func() {
		for m.end = size - 1; m.end > 0 && bytes[m.end] == 0; {
			m.end--
		}
		m.last = bytes[m.end]
	}) {
		return nil, ErrDamaged
	}
	return m, nil
}

// read calls use, and reports whether the file has borne it. With no mapping, it only calls use.
func (m *mapping) read(use func()) (sound bool) {
	if m == nil {
		use()
		return true
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	use()
	sound = m.bytes[m.end] == m.last
	runtime.KeepAlive(m)
	return sound
}
