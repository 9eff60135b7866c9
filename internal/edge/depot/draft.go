package depot

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

// maxAllocated is the largest file whose blocks are taken before it is written.
const maxAllocated = 64 << 20

// draft is the file of a fill. Its descriptor is its maker's to give back.
type draft struct {
	partition *Partition
	path      string
	fd        int
	serial    uint64
	start     int64
	extent
	// charged is what the tenant's account has for it.
	charged int64
	renamed bool
}

// newDraft starts a file with text, for a body of this length or of -1.
func (p *Partition) newDraft(id board.CacheID, h *header, text []byte, length int64) (*draft, error) {
	d := p.depot
	if d.Dir == "" || !p.takeDescriptor() {
		return nil, ErrNoRoom
	}
	f := &draft{partition: p, path: p.fillPath(id, h.token), fd: -1, serial: h.serial, start: h.start()}
	size := f.start + framed(max(length, 0))
	err := f.grow(size, func() (err error) {
		if f.fd, err = p.create(f.path); err != nil {
			return err
		}
		if length > smallBody {
			err = allocate(f.fd, size)
		}
		return errors.Join(err, writeFull(f.fd, text, 0))
	})
	if err != nil {
		f.discard()
		p.giveDescriptor(f.fd)
		return nil, err
	}
	return f, nil
}

// allocate gives a file its size, so that a count of the folder sees all of it, and a full
// disk shows before anyone follows the fill.
func allocate(fd int, size int64) error {
	if size <= maxAllocated {
		if err := unix.Fallocate(fd, 0, 0, size); !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return unix.Ftruncate(fd, size)
}

// grow calls write, if there is room for the file to be of this size.
func (f *draft) grow(size int64, write func() error) error {
	p := f.partition
	if more := cost(size) - f.charged; more > 0 {
		mark := p.counts()
		if err := p.charge(more, cost(size)); err != nil {
			return err
		}
		f.charged += more
		defer p.tend() // once a count would find it
		defer p.chargeAgain(mark, more)
	}
	p.enter()
	defer p.leave()
	if err := write(); err != nil {
		return p.depot.failure(err)
	}
	return nil
}

// write adds to the body. After an error the draft can only be discarded.
func (f *draft) write(data []byte) error {
	return f.grow(f.start+framed(f.size+int64(len(data))), func() error {
		var out loan
		defer out.end()
		for len(data) > 0 {
			run, at := data[:min(len(data), runSize)], f.start+framed(f.size)
			if err := writeFull(f.fd, f.frame(out.buffer()[:0], run, f.serial), at); err != nil {
				return err
			}
			data = data[len(run):]
		}
		return nil
	})
}

// seal marks the body as whole.
func (f *draft) seal(h *header) error {
	h.extent, h.sealed = f.extent, true
	return f.grow(0, func() error { return writeFull(f.fd, h.append(make([]byte, 0, headerSize)), 0) })
}

// rename fails with ErrAborted if the file has been taken away.
func (f *draft) rename(to string) error {
	f.partition.enter()
	defer f.partition.leave()
	mark := f.partition.counts()
	err := unix.Rename(f.path, to)
	if f.renamed = err == nil; f.renamed {
		f.partition.chargeAgain(mark, f.charged)
		return nil
	}
	if missing(err) {
		return ErrAborted
	}
	return f.partition.depot.failure(err)
}

// discard removes the file, unless it has been renamed.
func (f *draft) discard() {
	if f.renamed || f.charged == 0 {
		return
	}
	p := f.partition
	p.enter()
	mark := p.counts()
	err := unix.Unlink(f.path)
	// Whoever else removed it has made the refund.
	if p.leave(); err == nil || f.fd < 0 {
		p.refund(f.charged)
		p.chargeAgain(mark, f.charged)
	}
	f.charged = 0
}
