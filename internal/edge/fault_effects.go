package edge

import (
	"crypto/sha256"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// What an injected fault does to its process.

const (
	spinFor  = 50 * time.Millisecond
	leakSize = 16 << 20
)

// crash ends the process with the status of a fatal error in Go. Nothing deferred runs.
func crash() { os.Exit(2) }

// hang stops every goroutine for good, with every thread asleep. A heap dump stops
// the world, and this one waits for ever at its first write, to a pipe that is full.
func hang() {
	var pipe [2]int
	for unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		time.Sleep(briefly) // until a descriptor is free
	}
	size, _ := unix.FcntlInt(uintptr(pipe[1]), unix.F_GETPIPE_SZ, 0) // a pipe always has one
	_, _ = unix.Write(pipe[1], make([]byte, size))
	for {
		debug.WriteHeapDump(uintptr(pipe[1]))
	}
}

// spin burns CPU. It keeps its thread, so that the thread's clock counts no other work.
func spin() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var sum [sha256.Size]byte
	for end := threadTime() + spinFor; threadTime() < end; {
		for range 1000 {
			sum = sha256.Sum256(sum[:])
		}
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}

// leaked outlives the tenants that add to it.
var leaked struct {
	sync.Mutex
	blocks [][]byte
}

func leak() {
	block := make([]byte, leakSize)
	makeResident(block)
	leaked.Lock()
	defer leaked.Unlock()
	leaked.blocks = append(leaked.blocks, block)
}

// leakUnaccounted leaks outside Go's heap, as a library in C would.
func leakUnaccounted() {
	block, err := unix.Mmap(-1, 0, leakSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		crash() // as Go does when it is out of memory
	}
	makeResident(block)
}

func makeResident(block []byte) {
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = 1
	}
}
