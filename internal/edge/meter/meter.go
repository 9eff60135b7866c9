// Package meter counts what explains a process's CPU and memory: what its sockets
// move, and what its tenants, connections and requests hold. Each count costs one
// atomic addition.
package meter

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// traffic holds the bytes in its low byteBits bits, and the transfers above them.
var traffic atomic.Uint64

const byteBits = 40

// Transfer counts one read or write of a socket, which moved this many bytes.
func Transfer(bytes int) { traffic.Add(1<<byteBits | uint64(bytes)) }

// TakeTraffic returns what has been counted since the last call, which must be
// within 16 million transfers.
func TakeTraffic() (transfers, bytes uint64) {
	taken := traffic.Swap(0)
	return taken >> byteBits, taken & (1<<byteBits - 1)
}

// step is how far the memory held may pass its last mark before that is news.
const step = 1 << 20

var (
	held, mark atomic.Int64
	onRise     atomic.Pointer[func(held int64)]
)

// Hold counts bytes as in use, until Free.
func Hold(bytes int) {
	if now := held.Add(int64(bytes)); now > mark.Load()+step {
		mark.Store(now)
		if tell := onRise.Load(); tell != nil {
			(*tell)(now)
		}
	}
}

// Free undoes a Hold.
func Free(bytes int) { held.Add(-int64(bytes)) }

// Held returns the bytes in use. Rises are measured from them afresh.
func Held() int64 {
	now := held.Load()
	mark.Store(now)
	return now
}

// OnRise has tell called from within Hold, each time that the bytes in use have grown
// by a MiB. It must not block.
func OnRise(tell func(held int64)) { onRise.Store(&tell) }

var files atomic.Int64

// KeepFiles counts descriptors that stay open and are no connection's, or with a negative number undoes that.
func KeepFiles(count int64) { files.Add(count) }

// Files returns the count of KeepFiles.
func Files() int64 { return files.Load() }

// Buffer returns a new *T, which is held until the collector frees it. It is the New
// of a sync.Pool, so that borrowing costs nothing more.
func Buffer[T any]() any {
	buffer := new(T)
	size := int(unsafe.Sizeof(*buffer))
	Hold(size)
	runtime.AddCleanup(buffer, Free, size)
	return buffer
}
