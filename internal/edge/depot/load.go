package depot

import (
	"bytes"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

// touchAfter is how old a file's time must be before a use of it is written to the disk.
const touchAfter = time.Minute

func (p *Partition) newItem(key string, at place, h *header, meta []byte) *Item {
	b := &body{partition: p, place: at, serial: h.serial, token: h.token, start: h.start(), declared: h.size, fd: -1}
	return &Item{key: key, meta: meta, stamp: h.stamp, body: b}
}

// follow returns the item that a lease's holder is filling, if there is one.
func (p *Partition) follow(key []byte, at place) *Item {
	lease := p.depot.Board.Lease(at.id)
	if !lease.Progress().Begun || p.reap(at.id, lease) {
		return nil
	}
	// Meanwhile, the holder may be sealing the header or renaming the file.
	filling := p.fillPath(at.id, lease.Token())
	for _, path := range []string{filling, filling, p.path(at.id)} {
		if h, meta, ok := p.peek(path, key); ok && h.token == lease.Token() {
			it := p.newItem(string(key), at, &h, meta)
			it.body.lease, it.body.onDisk = lease, true
			return it
		}
	}
	p.void(at.id, lease) // or those who wait for it could neither read nor claim
	return nil
}

func (p *Partition) peek(path string, key []byte) (h header, meta []byte, ok bool) {
	p.enter()
	defer p.leave()
	fd, err := openFile(path, unix.O_RDONLY)
	if err != nil {
		return h, nil, false
	}
	defer closeFile(fd)
	return readText(fd, key)
}

// load returns the item on the disk, or nil. It reuses what has not changed of old, which may be nil.
func (p *Partition) load(key []byte, at place, old *Item) *Item {
	p.enter()
	it, damaged := p.read(key, at, old)
	if p.leave(); damaged {
		p.remove(at.id)
		at.shared.Move()
	}
	return it
}

func (p *Partition) read(key []byte, at place, old *Item) (it *Item, damaged bool) {
	path := p.path(at.id)
	fd, err := openFile(path, unix.O_RDONLY)
	if err != nil {
		return nil, false
	}
	defer closeFile(fd)
	h, meta, ok := readText(fd, key)
	if ok && !at.shared.Trusts(h.made) {
		return nil, false
	}
	var file unix.Stat_t
	if !ok || !h.sealed || unix.Fstat(fd, &file) != nil || file.Size != h.start()+framed(h.size) {
		return nil, true
	}
	now := time.Now()
	if p.depot.Board.Clock.Store(now.UnixMilli()); now.Sub(time.Unix(file.Mtim.Unix())) > touchAfter {
		touch(path, now)
	}
	it = p.newItem(string(key), at, &h, meta)
	if h.size > smallBody && !readRevision(it, key, path+metaSuffix) {
		return nil, true
	}
	if old != nil && old.body.serial == h.serial && !old.body.lease.Exists() && old.body.sound() {
		it.body = old.body
		return it, false
	}
	b := it.body
	if b.extent, b.onDisk, b.small = h.extent, true, h.size <= smallBody; b.small && h.size > 0 {
		var into loan
		defer into.end()
		if b.bytes = bytes.Clone(h.read(fd, b.start, b.serial, into.buffer(), 0, h.size)); int64(len(b.bytes)) != h.size {
			return nil, true
		}
	}
	b.whole.Store(true)
	return it, false
}

// readRevision gives it the meta in a file, if that is for its body. It reports false for damage.
func readRevision(it *Item, key []byte, path string) bool {
	fd, err := openFile(path, unix.O_RDONLY)
	if err != nil {
		return true // the first meta is older, and so only errs towards asking the origin
	}
	defer closeFile(fd)
	h, meta, ok := readText(fd, key)
	if ok && h.serial == it.body.serial {
		it.meta, it.stamp = meta, h.stamp
	}
	return ok
}

// touch records a use of a file, for eviction after a restart.
func touch(path string, at time.Time) {
	stamp := unix.NsecToTimespec(at.UnixNano())
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW) // it only goes sooner
}

// disown removes the file of a body, unless another item has taken its name.
func (s *shelf) disown(id board.CacheID, serial uint64) {
	s.enter()
	fd, err := openFile(s.path(id), unix.O_RDONLY)
	own := err == nil
	if own {
		h, ok := readHeader(fd)
		own = !ok || h.serial == serial
		closeFile(fd)
	}
	if s.leave(); own {
		s.remove(id)
		s.depot.Board.Key(id).Move()
	}
}
