package depot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// The cache leaves a tenth of the disk's bytes and inodes free, or this many if that is less.
	maxReserve, maxInodeReserve = 1 << 30, 100_000
	// A tenant may be over its share by a quarter and overdraft, while its oldest items go.
	overdraft = 1 << 20
	// retryAfter is the wait for a chore that another process has in hand.
	retryAfter = 50 * time.Millisecond
)

var errReserve = fmt.Errorf("%w, but for what is kept for the node's own data", unix.ENOSPC)

// space is the state of the disk.
type space struct {
	// size is the most that the cache may take, and spare what is free beyond the reserve.
	size, spare, reserve int64
	// inodes is how many are free, in reserves.
	inodes float64
}

func (d *Depot) space() (space, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(d.Dir, &disk)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(d.Dir, 0o700); err == nil {
			err = unix.Statfs(d.Dir, &disk)
		}
	}
	all, free := int64(disk.Blocks)*disk.Frsize, int64(disk.Bavail)*disk.Frsize
	if all == 0 { // it has no stated size
		all, free = 1<<50, 1<<50
	}
	s := space{size: cmp.Or(d.Size, all/2), reserve: min(all/10, maxReserve), inodes: 10}
	if s.spare = free - s.reserve; disk.Files >= 10 {
		s.inodes = float64(disk.Ffree) / float64(min(disk.Files/10, maxInodeReserve))
	}
	return s, err
}

// tight reports whether the reserve is near.
func (s space) tight() bool { return s.spare < s.reserve/4 || s.inodes < 1.25 }

// share is what the tenant may keep on the disk now.
func (p *Partition) share() int64 {
	return min(p.Limit(), cmp.Or(p.depot.Board.Level.Load(), p.Limit()))
}

// charge takes more bytes for a file that will then cost total, if there is room.
func (p *Partition) charge(more, total int64) error {
	d := p.depot
	p.enter()
	disk, err := d.space()
	account := p.account()
	if p.leave(); err != nil {
		return d.failure(err)
	}
	switch share := p.share(); {
	case total > min(share, disk.size):
		err = ErrNoRoom
	case account.Used.Load()-(total-more) > share+share/4+overdraft:
		err = ErrNoRoom
		p.tend()
	case more > disk.spare || disk.inodes < 1:
		err = d.failure(errReserve)
	default:
		p.debit(account, more)
		disk.spare -= more
	}
	if d.surveyDue(disk) {
		d.surveying.start(d.surveyIfDue)
	}
	return err
}

func (s *shelf) debit(account *board.CacheAccount, bytes int64) {
	account.Used.Add(bytes)
	account.Credit.Add(-bytes)
	s.depot.Board.Used.Add(bytes)
}

func (s *shelf) refund(bytes int64) {
	if account := s.depot.Board.Account(s.id); account != nil {
		account.Used.Add(-bytes)
	}
	s.depot.Board.Used.Add(-bytes)
}

// counts returns the mark that chargeAgain needs. It is read before a file or its charge changes.
func (s *shelf) counts() uint64 {
	if account := s.depot.Board.Account(s.id); account != nil {
		return account.Counts.Load()
	}
	return 0
}

// chargeAgain follows a file's growth, renaming or removal. A count that ran since the mark
// may have missed those bytes, and taken them off the account, so they are put back. An
// account thus errs upwards, and since the excess spends credit, a large one brings the next count.
func (s *shelf) chargeAgain(mark uint64, bytes int64) {
	if account := s.depot.Board.Account(s.id); account != nil && (mark%2 == 1 || account.Counts.Load() != mark) {
		s.debit(account, bytes)
	}
}

// account returns the tenant's. A new one starts from the last count, which it soon repeats.
func (s *shelf) account() *board.CacheAccount {
	account, fresh := s.depot.Board.OpenAccount(s.id)
	if fresh {
		used, _ := s.savedUsage()
		account.Used.Store(used)
		account.Credit.Store(used / 64)
	}
	return account
}

func (s *shelf) savedUsage() (used int64, ok bool) {
	fd, err := openFile(s.dir+"/"+usageFile, unix.O_RDONLY)
	if err != nil {
		return 0, false
	}
	defer closeFile(fd)
	var text [8 + sumSize]byte
	if readFull(fd, text[:], 0) != nil || checksum(magic, text[:8]) != order.Uint32(text[8:]) {
		return 0, false
	}
	return int64(order.Uint64(text[:])), true
}

// saveUsage may fail, which costs a count after the next restart.
func (s *shelf) saveUsage(used int64) {
	if fd, err := openFile(s.dir+"/"+usageFile, unix.O_WRONLY|unix.O_CREAT); err == nil {
		text := order.AppendUint64(nil, uint64(used))
		_ = writeFull(fd, order.AppendUint32(text, checksum(magic, text)), 0)
		closeFile(fd)
	}
}

// chore is work in the background, of which a process runs one at a time.
type chore struct {
	mu              sync.Mutex
	wanted, running bool
}

// start has work run, after any run that is under way. It is tried again until it reports true.
func (c *chore) start(work func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wanted = true; c.running {
		return
	}
	c.running = true
	go func() {
		for c.next() {
			for !work() {
				time.Sleep(retryAfter)
			}
		}
	}()
}

func (c *chore) next() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running, c.wanted = c.wanted, false
	return c.running
}
