package depot

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

// body is an item's bytes, which its revisions share. They are in a file, on the heap, or both.
type body struct {
	partition *Partition
	place
	serial uint64
	token  uint32
	// start is where it begins in its file, and declared the length that Begin was given.
	start, declared int64
	// lease exists if the body was found while another process was filling it.
	lease board.Lease

	// Once it is whole, extent and small never change, nor do the bytes of a small one.
	whole atomic.Bool
	small bool
	// served counts what has been sent from the disk since the body last had a copy.
	served atomic.Int64

	mu sync.Mutex
	state
	// grown is closed at the next change. It is nil while nobody waits.
	grown chan struct{}
	copy  *mapping
	// fd is the file, or -1. Once open, it stays so until it has no users.
	fd, users int
	// lent is the memory that is reserved for bytes until there are no users.
	lent int64

	// verifying makes a crowd wait for one reading of the file. It guards verified, the
	// file's time of change when all of it was last found sound.
	verifying sync.Mutex
	verified  unix.Timespec
}

type state struct {
	extent
	// bytes is all of the body so far, or nil.
	bytes  []byte
	onDisk bool
	// lost is why it will never be whole, or cannot be read.
	lost error
}

// change edits the state, and wakes those who wait.
func (b *body) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if edit(); b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
}

func (b *body) view() (s state, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state, b.whole.Load()
}

// latest is view, after catching up with another process's fill.
func (b *body) latest() (state, bool) {
	s, whole := b.view()
	if whole || s.lost != nil || !b.lease.Exists() {
		return s, whole
	}
	progress := b.lease.Progress()
	h := header{extent: extent{progress.Size, progress.Sum}}
	if !progress.Held {
		b.pin()
		b.withFile(func(fd int) {
			if sealed, ok := readHeader(fd); ok && sealed.sealed {
				h = sealed
			}
		})
		b.unpin()
	}
	b.change(func() {
		switch {
		case b.whole.Load() || b.lost != nil:
		case h.sealed:
			b.extent = h.extent
			b.whole.Store(true)
		case !progress.Held:
			b.lost = ErrAborted
		case h.size > b.size:
			b.extent = h.extent
		}
	})
	return b.view()
}

// alive reports whether a body that was not yet whole is now, or still may be.
func (b *body) alive() bool {
	b.partition.reap(b.id, b.lease)
	s, _ := b.latest()
	return s.lost == nil
}

// sound reports whether nothing is known against a whole body.
func (b *body) sound() bool {
	s, _ := b.view()
	return s.lost == nil
}

// await waits until the body is no longer a growing one of this size.
func (b *body) await(ctx context.Context, size int64) error {
	if b.lease.Exists() {
		progress := b.lease.Progress()
		if !progress.Held || progress.Size > size {
			return nil
		}
		err := wait(ctx, b.partition.depot.watch(b.lease, progress))
		if b.lease.Progress() == progress {
			b.partition.reap(b.id, b.lease)
		}
		return err
	}
	b.mu.Lock()
	if b.size != size || b.whole.Load() || b.lost != nil {
		b.mu.Unlock()
		return nil
	}
	if b.grown == nil {
		b.grown = make(chan struct{})
	}
	grown := b.grown
	b.mu.Unlock()
	return wait(ctx, grown)
}

// pin keeps the body readable until unpin, whatever takes its file's name. A tenant
// with too many files open goes without.
func (b *body) pin() {
	p := b.partition
	b.mu.Lock()
	b.users++
	closed := b.fd < 0 && b.onDisk
	b.mu.Unlock()
	if !closed || !p.takeDescriptor() {
		return
	}
	p.enter()
	fd := b.open()
	p.leave()
	b.mu.Lock()
	if b.fd < 0 && fd >= 0 {
		b.fd = fd
		b.mu.Unlock()
		return
	}
	b.mu.Unlock()
	p.giveDescriptor(fd)
}

func (b *body) unpin() {
	p, fd := b.partition, -1
	b.mu.Lock()
	if b.users--; b.users == 0 {
		if fd, b.fd = b.fd, -1; b.lent > 0 {
			p.unreserve(b.lent)
			b.lent, b.bytes, b.lost = 0, nil, ErrDamaged
		}
	}
	b.mu.Unlock()
	if fd >= 0 {
		p.enter() // closing a removed file frees its blocks
		p.giveDescriptor(fd)
		p.leave()
	}
}

// open returns the body's file, or -1.
func (b *body) open() int {
	paths := []string{b.partition.path(b.id)}
	if !b.whole.Load() {
		filling := b.partition.fillPath(b.id, b.token)
		paths = []string{filling, filling, paths[0]} // as in follow
	}
	for _, path := range paths {
		if fd, err := openFile(path, unix.O_RDONLY); err == nil {
			if h, ok := readHeader(fd); ok && h.serial == b.serial {
				return fd
			}
			closeFile(fd)
		}
	}
	return -1
}

// withFile calls use with the body's file, if that can be had. The caller has pinned it.
func (b *body) withFile(use func(fd int)) {
	b.mu.Lock()
	fd := b.fd
	b.mu.Unlock()
	b.partition.enter()
	defer b.partition.leave()
	if fd < 0 {
		if fd = b.open(); fd < 0 {
			return
		}
		defer closeFile(fd)
	}
	use(fd)
}

// read returns from 1 to n of the bytes that the body has from offset, or none if they are
// lost. The caller has pinned it.
func (b *body) read(into *loan, offset, n int64) (piece []byte) {
	s, _ := b.view()
	if s.bytes != nil {
		return s.bytes[offset : offset+min(n, runSize)]
	}
	if c := b.borrowCopy(); c != nil {
		defer c.release()
		return into.buffer()[:copy(into.buffer()[:min(n, runSize)], c.pages[offset:])]
	}
	if s.onDisk {
		b.withFile(func(fd int) { piece = s.read(fd, b.start, b.serial, into.buffer(), offset, n) })
	}
	return piece
}

// footprint returns the memory that the body holds.
func (b *body) footprint() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.copy != nil {
		return int64(len(b.copy.pages))
	}
	return int64(cap(b.bytes))
}

// shed gives up the body's memory, so that slow readers cannot hold on to it. They go on
// from the disk. A body that is not there stays for them, if the tenant can afford that.
func (b *body) shed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.copy != nil {
		b.copy.release()
		b.copy = nil
		b.served.Store(0)
	}
	if b.small || b.bytes == nil || b.lent > 0 {
		return
	}
	if size := int64(cap(b.bytes)); b.users > 0 && b.partition.reserve(size) {
		b.lent = size
	} else {
		b.bytes, b.lost = nil, ErrDamaged
	}
}
