package depot

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// maxCopy is the largest body that is copied to memory, and maxCopies their greatest number.
	maxCopy   = 16 << 20
	maxCopies = 2048
	// copyAfter is how many times over a body is sent from the disk before a copy is worth making.
	copyAfter = 2
)

// memoryFile is a verified copy of a body, which sockets can take without copying it again.
// The file on the disk would not do: a socket goes on referring to its pages until the
// client has them, so damage that came after any check would still be sent.
type memoryFile struct {
	partition *Partition
	fd        int
	// users counts the body, and the system calls under way.
	users atomic.Int32
}

func (c *memoryFile) release() {
	if p := c.partition; c.users.Add(-1) == 0 {
		giveDescriptor(&p.depot.copies, &p.copies, c.fd)
	}
}

// borrowCopy returns the body's copy, to be released, or nil.
func (b *body) borrowCopy() *memoryFile {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.copy != nil {
		b.copy.users.Add(1)
	}
	return b.copy
}

// serve notes that n bytes were sent other than by a copy's descriptor, and makes a copy
// once that would have paid. The caller has pinned the body.
func (it *Item) serve(n int64) {
	b, p := it.body, it.body.partition
	if !b.whole.Load() || b.size > min(maxCopy, p.memoryRoom()/4) {
		return
	}
	due := copyAfter * b.size
	if served := b.served.Add(n); served < due || served-n >= due {
		return
	}
	if s, _ := b.view(); !s.onDisk {
		return
	}
	c := b.makeCopy()
	if c == nil {
		b.served.Store(0)
		return
	}
	p.depot.mu.Lock()
	defer p.depot.mu.Unlock()
	kept := p.items[it.key]
	b.mu.Lock()
	wanted := kept != nil && kept.body == b && b.copy == nil
	if wanted {
		b.copy = c
	}
	b.mu.Unlock()
	if wanted {
		p.keep(kept, kept.generation)
	} else {
		c.release()
	}
}

func (b *body) makeCopy() *memoryFile {
	p := b.partition
	if !p.reserve(b.size) {
		return nil
	}
	defer p.unreserve(b.size)
	if !takeDescriptor(&p.depot.copies, &p.copies) {
		return nil
	}
	fd, err := unix.MemfdCreate("bulkhead-cache", unix.MFD_CLOEXEC)
	c := &memoryFile{partition: p, fd: fd}
	c.users.Store(1)
	if err != nil || !b.scan(b.size, func(piece []byte, offset int64) bool { return writeFull(fd, piece, offset) == nil }) {
		c.release()
		return nil
	}
	return c
}

// scan passes the body's first bytes to take, and reports whether it had and took them all.
// The caller has pinned the body.
func (b *body) scan(size int64, take func(piece []byte, offset int64) bool) bool {
	into := borrow()
	defer buffers.Put(into)
	for offset := int64(0); offset < size; {
		piece := b.read(into, offset, size-offset)
		if len(piece) == 0 || !take(piece, offset) {
			return false
		}
		if offset += int64(len(piece)); offset%turnSize == 0 && offset < size {
			sock.Yield()
		}
	}
	return true
}
