package depot

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// The depot's folder has these two. In the first is a folder for each tenant, which has:
//
//	ID        an item
//	ID.meta   later meta for a large item
//	ID.TOKEN  an item that is being filled
//	usage     the size of them all, when they were last counted
const (
	itemsFolder = "items"
	trashFolder = "trash"
	metaSuffix  = ".meta"
	usageFile   = "usage"
)

const (
	// A process has up to maxCalls waiting for the disk, and maxTenantCalls for one tenant.
	maxCalls, maxTenantCalls = 32, 4
	// A file costs whole blocks, and its inode and name.
	diskBlock, fileOverhead = 4 << 10, 320

	complainEvery = time.Minute
)

// shelf is a tenant's folder.
type shelf struct {
	depot *Depot
	id    board.CacheID
	dir   string
	calls chan struct{}
}

func (d *Depot) shelf(id board.CacheID) shelf {
	if d.Dir == "" {
		return shelf{depot: d}
	}
	return shelf{d, id, filepath.Join(d.Dir, itemsFolder, hex.EncodeToString(id[:])), make(chan struct{}, maxTenantCalls)}
}

func (s *shelf) path(id board.CacheID) string { return s.dir + "/" + hex.EncodeToString(id[:]) }

func (s *shelf) fillPath(id board.CacheID, token uint32) string {
	return fmt.Sprintf("%s.%08x", s.path(id), token)
}

// enter precedes a few calls that may wait for the disk, and leave follows them. Such
// spans do not nest. Each is metered as a transfer, which explains its CPU to the guard.
func (s *shelf) enter() {
	s.calls <- struct{}{}
	s.depot.calls <- struct{}{}
	meter.Transfer(0)
}

func (s *shelf) leave() {
	<-s.depot.calls
	<-s.calls
}

// openFile neither follows a link nor waits for a pipe, whatever has become of the folder.
func openFile(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
}

func closeFile(fd int) { _ = unix.Close(fd) }

// create makes a new file, and the folder if need be.
func (s *shelf) create(path string) (int, error) {
	const flags = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL
	fd, err := openFile(path, flags)
	switch {
	case errors.Is(err, unix.EEXIST): // left before a restart
		_ = unix.Unlink(path)
	case missing(err):
		_, _ = unix.Unlink(filepath.Dir(s.dir)), unix.Unlink(s.dir) // files in the folders' places
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return -1, err
		}
	default:
		return fd, err
	}
	return openFile(path, flags)
}

func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func cost(size int64) int64 { return (size+diskBlock-1)/diskBlock*diskBlock + fileOverhead }

func costOf(file *unix.Stat_t) int64 { return cost(max(file.Size, file.Blocks*512)) }

// unlink removes a file and gives back its cost, which it returns.
func (s *shelf) unlink(path string) (int64, error) {
	var file unix.Stat_t
	s.enter()
	mark := s.counts()
	err := unix.Lstat(path, &file)
	if err == nil {
		err = os.Remove(path)
	}
	if s.leave(); err != nil {
		return 0, err
	}
	s.refund(costOf(&file))
	s.chargeAgain(mark, costOf(&file))
	return costOf(&file), nil
}

// remove takes an item off the disk, and reports whether it was there. One that cannot
// be removed is never read again. The caller moves its generation.
func (s *shelf) remove(id board.CacheID) bool {
	freed, err := s.unlink(s.path(id))
	if err != nil && !missing(err) {
		s.depot.Board.Key(id).Distrust(time.Now().Unix())
	}
	if freed > smallBody {
		_, _ = s.unlink(s.path(id) + metaSuffix) // if it stays, it fits no other body
	}
	return err == nil
}

// void keeps a lease's fill from being kept, even if its holder is about to rename the file.
func (s *shelf) void(id board.CacheID, lease board.Lease) {
	if lease.Exists() {
		lease.Void()
		_, _ = s.unlink(s.fillPath(id, lease.Token())) // it may not have begun
	}
}

// reap ends a lease whose holder has died or stopped, and reports whether it did.
func (s *shelf) reap(id board.CacheID, lease board.Lease) bool {
	if !lease.Abandoned() {
		return false
	}
	s.void(id, lease)
	lease.Release()
	s.depot.Board.Key(id).Move()
	return true
}

// failure gives the kind of a failure to write, and logs it now and then.
func (d *Depot) failure(err error) error {
	kind := ErrDisk
	for _, full := range []error{unix.ENOSPC, unix.EDQUOT, unix.EFBIG, unix.EMFILE} {
		if errors.Is(err, full) {
			kind = ErrNoRoom
		}
	}
	last, now := d.complained.Load(), board.Now()
	if d.Logger != nil && (last == 0 || now.Sub(board.Time(last)) > complainEvery) && d.complained.CompareAndSwap(last, int64(now)) {
		d.Logger.Warn("the cache cannot write to its disk, and keeps only small responses, in memory; free or mend the disk", "folder", d.Dir, "error", err)
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// Probe returns an ErrDisk unless the disk takes a file and gives it back, or is merely full.
func (d *Depot) Probe() error {
	if d.Dir == "" {
		return nil
	}
	s := d.shelf(board.CacheID{})
	s.enter()
	defer s.leave()
	sent := []byte(rand.Text())
	path, got := filepath.Join(s.dir, string(sent)), make([]byte, len(sent))
	fd, err := s.create(path)
	if err == nil {
		err = errors.Join(unix.Unlink(path), writeFull(fd, sent, 0), readFull(fd, got, 0), unix.Close(fd))
	}
	if err == nil && !bytes.Equal(got, sent) {
		err = unix.EIO
	}
	if err != nil {
		if err = d.failure(err); errors.Is(err, ErrDisk) {
			return err
		}
	}
	return nil
}

func descriptorLimit() int64 {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // a failure leaves the usual limit
	return int64(min(limit.Cur, 1<<30))
}

// takeDescriptor reports whether a tenant may keep one more open.
func (p *Partition) takeDescriptor() bool {
	ok := p.depot.files.take(&p.files, 1)
	if ok {
		meter.KeepFiles(1)
	}
	return ok
}

// giveDescriptor undoes takeDescriptor, and closes fd unless it is -1.
func (p *Partition) giveDescriptor(fd int) {
	if fd >= 0 {
		closeFile(fd)
	}
	p.depot.files.give(&p.files, 1)
	meter.KeepFiles(-1)
}
