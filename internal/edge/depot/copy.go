package depot

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// maxCopy is the largest body that is copied to memory, so that the parts of a large
	// response never are.
	maxCopy = 4 << 20
	// copyAfter is how many times over a body is sent from the disk before a copy is worth making.
	copyAfter = 2
	// maxMappings keeps a process well within the kernel's limit, which the runtime needs too.
	maxMappings = 8192
	// A huge page is sent for a fifth less CPU. While memory is ample, a copy gets one for
	// the last hugeFrom bytes.
	hugePage, hugeFrom = 2 << 20, 768 << 10
)

// mapping is a verified copy of a body, outside Go's heap, which sockets take by reference.
// The file on the disk would not do: a socket goes on referring to its pages until the
// client has them, so damage that came after any check would still be sent.
//
// No slice of it may outlast a borrowing.
type mapping struct {
	partition     *Partition
	pages, mapped []byte
	// users counts the body, and those who have borrowed it.
	users atomic.Int32
}

func (p *Partition) newMapping(size int64) *mapping {
	if !p.depot.mappings.take(&p.mappings, 1) {
		return nil
	}
	mapped, err := unix.Mmap(-1, 0, int(size+hugePage), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		p.depot.mappings.give(&p.mappings, 1)
		return nil
	}
	start := int64(-uintptr(unsafe.Pointer(&mapped[0])) % hugePage)
	m := &mapping{partition: p, pages: mapped[start : start+size], mapped: mapped}
	// Both are only advice.
	_ = unix.Madvise(mapped, unix.MADV_NOHUGEPAGE)
	_ = unix.Madvise(m.pages[:size-size%hugePage], unix.MADV_HUGEPAGE)
	m.users.Store(1)
	return m
}

func (m *mapping) release() {
	if p := m.partition; m.users.Add(-1) == 0 {
		p.depot.mappings.give(&p.mappings, 1)
		_ = unix.Munmap(m.mapped) // it was mapped
	}
}

// borrowCopy returns the body's copy, to be released, or nil.
func (b *body) borrowCopy() *mapping {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.copy != nil {
		b.copy.users.Add(1)
	}
	return b.copy
}

// serve notes that n bytes were sent through a buffer, and makes a copy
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

func (b *body) makeCopy() *mapping {
	p, size := b.partition, b.size
	p.depot.mu.RLock()
	ample := p.depot.held < p.depot.Memory/2 && p.held+maxCopy < p.memoryRoom()/2
	p.depot.mu.RUnlock()
	if last := size % hugePage; ample && last >= hugeFrom {
		size += hugePage - last
	}
	if !p.reserve(size) {
		return nil
	}
	defer p.unreserve(size)
	c := p.newMapping(size)
	if c != nil && !b.scan(b.size, func(piece []byte, offset int64) { copy(c.pages[offset:], piece) }) {
		c.release()
		return nil
	}
	return c
}

// scan passes the body's first bytes to take, and reports whether it had them all.
// The caller has pinned the body.
func (b *body) scan(size int64, take func(piece []byte, offset int64)) bool {
	var into loan
	defer into.end()
	for offset := int64(0); offset < size; {
		piece := b.read(&into, offset, size-offset)
		if len(piece) == 0 {
			return false
		}
		take(piece, offset)
		into.end()
		if offset += int64(len(piece)); offset%turnSize == 0 && offset < size {
			sock.Yield()
		}
	}
	return true
}
