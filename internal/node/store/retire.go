package store

import (
	"sync"

	"golang.org/x/sys/unix"
)

// retirers is how many files of a batch are freed at once.
const retirers = 8

// maxRetiring bounds the descriptors that hold files which are yet to be freed.
var maxRetiring = sync.OnceValue(func() int32 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // a failure leaves zero, which only costs time
	return int32(min(limit.Cur/4, 4096))
})

// retain keeps open a file that a change may unlink. Freeing a file can wait for the
// disk, as where it is mounted with discard, and would take most of a commit's time.
func (b *batch) retain(path string) {
	if b.retiring.Load() >= maxRetiring() {
		return
	}
	if fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		b.retiring.Add(1)
		b.retained = append(b.retained, fd)
	}
}

// retire lets go of the retained files in the background.
func (b *batch) retire() {
	for first := range min(retirers, len(b.retained)) {
		go func() {
			for i := first; i < len(b.retained); i += retirers {
				_ = unix.Close(b.retained[i])
				b.retiring.Add(-1)
			}
		}()
	}
}
