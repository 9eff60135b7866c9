package depot

import (
	"cmp"
	"encoding/hex"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// maxSweeps is how many folders a process reads at once, and batch the names in one turn.
	maxSweeps, batch = 4, 128
	// minCredit is the least that is stored between two counts of a tenant that is within its share.
	minCredit = 256 << 10
	// orphanAfter is how long the file of a fill that has no lease may go unwritten.
	orphanAfter = 10 * time.Minute
)

// tend starts a sweep if one is due. Its goroutine has the caller's label.
//
// A sweep reads all of a tenant's folder, and so comes only after a tenth of its share, or
// a quarter of what it holds, has been stored. Each stored block thus pays for a few names.
func (p *Partition) tend() {
	if !p.sweepDue() {
		return
	}
	p.sweeping.start(func() bool {
		if !p.sweepDue() {
			return true
		}
		began, share := time.Now(), p.share()
		swept := p.sweep(goal{over: share, target: share - share/10})
		time.Sleep(time.Since(began)) // even sweeps that free nothing leave the worker half its time
		return swept
	})
}

func (p *Partition) sweepDue() bool {
	account := p.depot.Board.Account(p.id)
	return account != nil && (account.Used.Load() > p.share() || account.Credit.Load() < 0)
}

// goal is what a sweep evicts: down to target if the tenant has more than over, and in any
// case what has been unused since idle, in Unix milliseconds.
type goal struct{ over, target, idle int64 }

// candidate is an item that may be evicted.
type candidate struct {
	id board.CacheID
	// used is in Unix milliseconds.
	used, cost int64
}

// sweep counts the tenant's files and evicts, least recently used first. It reports false
// if another has that in hand.
func (s *shelf) sweep(g goal) bool {
	d := s.depot
	d.sweeps <- struct{}{}
	defer func() { <-d.sweeps }()
	lease, refused := s.claim(s.id)
	if refused {
		return false
	}
	defer d.release(lease)
	for again := true; again; {
		s.enter()
		account := s.account()
		s.leave()
		counting := (account.Counts.Load() + 1) | 1 // a killed worker may have left it odd
		account.Counts.Store(counting)
		before := account.Used.Load()
		account.Credit.Store(max(before/4, minCredit))
		c := census{shelf: s, most: int(max(before/diskBlock/8, 1024))}
		c.take()
		// What changed meanwhile may count more than once, until the next sweep.
		change := max(c.total-before, -account.Used.Load())
		account.Used.Add(change)
		d.Board.Used.Add(change)
		account.Counts.Store(counting + 1)
		if c.total <= g.over {
			g.target = max(g.target, c.total)
		}
		again = c.evict(g) && c.partial
		g.over = g.target
		meter.Free(c.memory)
		s.enter()
		s.saveUsage(c.total)
		s.leave()
	}
	return true
}

// census is one reading of a folder.
type census struct {
	*shelf
	total int64
	// oldest has at least the most items that were used longest ago. partial says that there are others.
	oldest  []candidate
	most    int
	partial bool
	memory  int
}

func (c *census) take() {
	c.enter()
	defer c.leave()
	folder, err := os.OpenFile(c.dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	fd := int(folder.Fd())
	var file unix.Stat_t
	if unix.Fstat(fd, &file) == nil {
		c.total = min(costOf(&file), diskBlock) // the rest is in each file's overhead
	}
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(batch)
		for _, name := range names {
			if meter.Transfer(0); unix.Fstatat(fd, name, &file, unix.AT_SYMLINK_NOFOLLOW) == nil && !c.note(name, &file) {
				_ = os.RemoveAll(c.dir + "/" + name) // the next sweep tries again
			}
		}
		c.leave()
		if len(c.oldest) >= 2*c.most {
			c.trim()
		}
		sock.Yield()
		c.enter()
	}
}

// note counts a file, unless it is of no use.
func (c *census) note(name string, file *unix.Stat_t) (useful bool) {
	stem, suffix, _ := strings.Cut(name, ".")
	id, ok := parseID(stem)
	modified := time.Unix(file.Mtim.Unix())
	switch token, err := strconv.ParseUint(suffix, 16, 32); {
	case file.Mode&unix.S_IFMT != unix.S_IFREG:
	case !ok:
		useful = name == usageFile
	case name == stem:
		useful = true
		c.oldest = append(c.oldest, candidate{id, max(modified.UnixMilli(), c.depot.Board.Key(id).Used(id)), costOf(file)})
		if size := cap(c.oldest) * int(unsafe.Sizeof(candidate{})); size > c.memory {
			meter.Hold(size - c.memory)
			c.memory = size
		}
	case name == stem+metaSuffix:
		useful = unix.Access(c.path(id), unix.F_OK) == nil
	case err != nil:
	case token&unleased != 0:
		useful = time.Since(modified) < orphanAfter
	default:
		lease := c.depot.Board.Lease(id)
		useful = lease.Exists() && lease.Token() == uint32(token) && !lease.Abandoned()
	}
	if useful {
		c.total += costOf(file)
	}
	return useful
}

func parseID(name string) (id board.CacheID, ok bool) {
	if len(name) != 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(name))
	return id, err == nil
}

func (c *census) sort() {
	slices.SortFunc(c.oldest, func(a, b candidate) int { return cmp.Compare(a.used, b.used) })
}

func (c *census) trim() {
	c.sort()
	c.oldest, c.partial = c.oldest[:c.most], true
}

// evict reports whether it made headway, and ran out of candidates before the goal.
func (c *census) evict(g goal) bool {
	if c.partial {
		c.trim() // beyond these, older ones may have been dropped
	} else {
		c.sort()
	}
	before := c.total
	for i, item := range c.oldest {
		// The margin below the share is not worth an item that is far larger.
		enough := c.total <= g.target || c.total <= g.over && c.total-item.cost < g.target-(g.over-g.target)
		if enough && item.used >= g.idle {
			return false
		}
		key := c.depot.Board.Key(item.id)
		if usedSince := key.Used(item.id) > item.used; !usedSince && c.remove(item.id) {
			c.total -= item.cost
			key.Move()
		}
		if i%batch == batch-1 {
			sock.Yield()
		}
	}
	return c.total < before
}
