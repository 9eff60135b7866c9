package taster

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/platform"
)

// Agent and taster are always the same binary, so nothing here has a format version.

// The descriptors of a taster, besides its standard error. It has no others.
const (
	// socketFD carries orders and replies, in gob.
	socketFD = 3 + iota
	// progressFD is the file that holds its progress.
	progressFD
)

// order asks for images to be tasted in turn. One with none is answered as soon
// as the taster has started.
type order struct {
	AllowFaults bool
	Images      [][]byte
	// Folder has the node's platform data, which the images meet.
	Folder platform.Folder
	// Data, if set, is all of the order, and has one reply.
	Data *dataOrder
}

// reply is sent for each image that is refused, and with Done after the last image.
// An image that passes is only counted.
type reply struct {
	Index  int
	Reason string
	Done   bool
	// Errno is what kept the taster from a verdict on Data.
	Errno unix.Errno
}

// phase is what a taster is doing with an image.
type phase uint32

const (
	waiting phase = iota
	loading
	compiling
	preparingTLS
	serving
	replacing
	releasing
)

// String completes a clause such as "it crashed".
func (p phase) String() string {
	return [...]string{
		waiting: "between images", loading: "while being loaded", preparingTLS: "while its keys were being loaded",
		serving: "while serving a request", replacing: "while being replaced", releasing: "while being released",
		compiling: "while the managed rules were being compiled",
	}[min(p, releasing)]
}

// progress is memory that a taster writes and its agent reads. It costs no system
// call, and outlives the taster, so a crash is placed exactly.
type progress struct {
	// tasted counts the images that are finished, after any reply for them.
	tasted atomic.Uint64
	// steps counts pieces of work, each of which is short.
	steps atomic.Uint64
	// compiled counts the times that the managed rules were compiled, after which an image starts afresh.
	compiled atomic.Uint64
	phase    atomic.Uint32
}

const progressSize = int(unsafe.Sizeof(progress{}))

func (p *progress) step(in phase) {
	p.phase.Store(uint32(in))
	p.steps.Add(1)
}

func mapProgress(fd int) (*progress, error) {
	memory, err := unix.Mmap(fd, 0, progressSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return (*progress)(unsafe.Pointer(&memory[0])), nil
}

func (p *progress) unmap() {
	_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(p)), progressSize)) // fails only for what is not mapped
}
