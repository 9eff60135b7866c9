package depot

import (
	"cmp"
	"crypto/rand"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/examine"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
)

const (
	// While items are stored, the node is surveyed every surveyEvery, and every
	// surveyFullEvery if it is full. Counting takes one part in restFactor of the time at most.
	surveyEvery, surveyFullEvery = 10 * time.Minute, time.Second
	restFactor                   = 20
	// idleAfter is how long a tenant may store nothing before its unused items go.
	idleAfter = 14 * 24 * time.Hour
)

// surveyID is the lease of the survey.
var surveyID = board.CacheID{1}

func (d *Depot) surveyDue(disk space) bool {
	last := board.Time(d.Board.Surveyed.Load())
	since := board.Now().Sub(last)
	return last == 0 || d.Board.Used.Load() > disk.size || since > surveyEvery ||
		disk.tight() && since > retryAfter || d.Board.Level.Load() != 0 && since > surveyFullEvery
}

func (d *Depot) surveyIfDue() bool {
	examine.Unlabel()
	time.Sleep(board.Time(d.Board.Rested.Load()).Sub(board.Now()))
	if _, err := os.Stat(d.Dir); err != nil {
		return true
	}
	if disk, err := d.space(); err != nil || !d.surveyDue(disk) {
		return true
	}
	node := d.shelf(surveyID)
	lease, refused := node.claim(surveyID)
	if !refused {
		defer d.release(lease)
		d.survey()
	}
	return !refused
}

// holding is what one tenant has on the disk.
type holding struct {
	id   board.CacheID
	used int64
}

// survey adds up the tenants' use of the disk, and reclaims what is idle. If the node is
// full, those that hold most are cut to one level.
func (d *Depot) survey() {
	d.emptyTrash()
	began, before := board.Now(), d.Board.Used.Load()
	holdings := d.holdings()
	var total int64
	for _, h := range holdings {
		total += h.used
	}
	d.Board.Used.Add(total - before)
	now := board.Now()
	d.Board.Surveyed.Store(int64(now))
	d.Board.Rested.Store(int64(now) + int64(max(restFactor*now.Sub(began), retryAfter)))
	disk, err := d.space()
	if err != nil {
		return
	}
	size := min(disk.size, total+disk.spare-disk.reserve/2)
	if disk.inodes < 1.5 {
		size = min(size, total-total/10)
	}
	if total <= size {
		if total <= size-size/5 || len(holdings) == 0 {
			d.Board.Level.Store(0)
		}
		return
	}
	level := waterLevel(holdings, size)
	d.Board.Level.Store(level)
	for _, h := range holdings {
		if h.used > level {
			s := d.shelf(h.id)
			s.sweep(goal{over: level, target: level})
		}
	}
}

// waterLevel returns the most that each may keep for all to fit in size, with a twentieth to
// spare. It is never under an equal part.
func waterLevel(holdings []holding, size int64) int64 {
	slices.SortFunc(holdings, func(a, b holding) int { return cmp.Compare(a.used, b.used) })
	left, level := size-size/20, int64(0)
	for i, h := range holdings {
		if level = left / int64(len(holdings)-i); h.used > level {
			break
		}
		left -= h.used
	}
	return max(level, size/int64(max(len(holdings), 1)), 1)
}

func (d *Depot) holdings() (all []holding) {
	eachName(filepath.Join(d.Dir, itemsFolder), func(name string) {
		if id, ok := parseID(name); ok {
			s := d.shelf(id)
			if used := s.holding(); used > 0 {
				all = append(all, holding{id, used})
			}
		}
	})
	return all
}

// holding returns the size of the tenant's folder, which it removes if all in it is long unused.
func (s *shelf) holding() int64 {
	idle, usage := time.Now().Add(-idleAfter), s.dir+"/"+usageFile
	account := s.depot.Board.Account(s.id)
	saved, known := s.savedUsage()
	isIdle := func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.ModTime().Before(idle)
	}
	switch {
	case isIdle(s.dir) && (!known || isIdle(usage)):
		s.sweep(goal{over: math.MaxInt64, idle: idle.UnixMilli()})
		if saved, _ = s.savedUsage(); saved <= diskBlock+cost(1) && os.Remove(usage) == nil && os.Remove(s.dir) == nil {
			s.refund(saved)
			return 0
		}
	case account == nil && known:
		return saved
	case account == nil:
		s.sweep(goal{over: math.MaxInt64})
	}
	if account = s.depot.Board.Account(s.id); account == nil {
		return saved
	}
	return account.Used.Load()
}

// eachName visits a folder's entries, and gives others a turn now and then.
func eachName(path string, visit func(name string)) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(batch / 4)
		for _, name := range names {
			meter.Transfer(0)
			visit(name)
		}
		sock.Yield()
	}
}

// Discard gives back the disk of a tenant, or with "" of all, in the background. It is for
// items that will no longer be served: it may fail, and copies in memory stay.
func (d *Depot) Discard(tenant string) {
	if d.Dir == "" {
		return
	}
	s, trash := d.shelf(d.tenantID(tenant)), filepath.Join(d.Dir, trashFolder)
	if tenant == "" {
		s.dir = filepath.Dir(s.dir)
	}
	if _, err := os.Lstat(s.dir); err != nil {
		return
	}
	_ = os.Mkdir(trash, 0o700) // it may be there
	if os.Rename(s.dir, filepath.Join(trash, rand.Text())) != nil {
		// A full disk may have no room for a name.
		go removeTree(s.dir)
	}
	if account := d.Board.Account(s.id); tenant == "" {
		d.Board.ForgetAccounts()
	} else if account != nil {
		s.refund(account.Used.Load())
	}
	d.emptying.start(func() bool {
		d.emptyTrash()
		return true
	})
}

func (d *Depot) emptyTrash() {
	trash := filepath.Join(d.Dir, trashFolder)
	eachName(trash, func(name string) { removeTree(filepath.Join(trash, name)) })
}

// removeTree is os.RemoveAll, in turns.
func removeTree(path string) {
	if os.Remove(path) != nil {
		eachName(path, func(name string) { removeTree(filepath.Join(path, name)) })
		_ = os.Remove(path) // the next survey tries again
	}
}
