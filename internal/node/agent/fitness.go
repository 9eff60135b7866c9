package agent

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// firstReportWithin is how long a new agent may take to catch up unnoticed.
	firstReportWithin = 2 * time.Second
	// A node is far behind once it has trailed by farBehind entries for unfitAfter.
	// A metered change never leads by so many.
	farBehind = 8192
	// unfitAfter is how long trouble that may pass by itself is borne.
	unfitAfter = 3 * time.Second
)

// Why a node is unfit.
const (
	catchingUp = wire.CatchingUp
	diskFull   = "its disk is full"
	noTaster   = "it cannot run a taster"
	noChanges  = "it cannot take changes; see its log"
	noWorker   = "it has no running worker"
	stopping   = "it is stopping"
)

func describeTrouble(err error) string {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return diskFull
	case errors.Is(err, taster.ErrUnavailable):
		return noTaster
	}
	return noChanges
}

// fitness decides whether rollouts may count on the node. It is safe for concurrent use.
type fitness struct {
	// oriented is closed once control has answered, and the agent has caught up or
	// has found that it will take a while.
	oriented chan struct{}
	once     sync.Once

	mu sync.Mutex
	// behind lasts until the head of the log is reached. A new agent is behind, since
	// it has yet to meet again what the last one held.
	behind  bool
	trouble string
	// Each of these is when something began that has lasted since, or zero.
	troubled, trailing, workerless time.Time
}

func newFitness() *fitness {
	return &fitness{oriented: make(chan struct{}), behind: true}
}

func (a *agent) orient() {
	a.fitness.once.Do(func() {
		close(a.fitness.oriented)
		a.announce()
	})
}

// lasts tracks a condition in since, and reports whether it has held for unfitAfter.
func lasts(since *time.Time, holds bool) bool {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = time.Now()
	}
	return holds && time.Since(*since) >= unfitAfter
}

// progress takes how many entries are left after a page, and reports whether the
// node has just become fit.
func (f *fitness) progress(left uint64) (news bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	was := f.behind || f.trouble != ""
	f.trouble, f.troubled = "", time.Time{}
	f.behind = lasts(&f.trailing, left >= farBehind) || f.behind && left > 0
	return was && !f.behind
}

func (f *fitness) fallBehind() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.behind = true
}

func (f *fitness) suffer(trouble string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trouble = trouble
	lasts(&f.troubled, true)
}

// controlIsAway keeps a fleet from being unfit all at once when control returns.
func (f *fitness) controlIsAway() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.trouble == noChanges {
		f.troubled = time.Now()
	}
}

// unfit returns why rollouts are not to count on the node, or "".
func (f *fitness) unfit(b *board.Board) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	working := false
	for i := range b.Workers {
		working = working || b.Workers[i].State() == board.Running
	}
	switch workerless := lasts(&f.workerless, !working); {
	case b.Draining.Load():
		return stopping
	case f.trouble == diskFull, lasts(&f.troubled, f.trouble != ""):
		return f.trouble
	case workerless:
		return noWorker
	case f.behind:
		return catchingUp
	}
	return ""
}
