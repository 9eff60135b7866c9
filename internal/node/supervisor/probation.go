package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/orders"
)

const (
	lookEvery = 50 * time.Millisecond
	// A process that seems stuck at every look for hangAfter has hung. A saturated
	// worker can miss its beats for most of a second.
	hangAfter = 4 * time.Second
	lateBeat  = 500 * time.Millisecond
)

// probation judges the processes of a binary that has yet to prove itself. A nil
// probation finds no harm.
type probation struct {
	s         *supervisor
	candidate *binary
	baseline  orders.Baseline
	began     orders.Reading

	verdict error
	looked  board.Time
	signs   map[*place]sign
}

// sign is what was last seen of a process that seemed stuck.
type sign struct {
	since    board.Time
	progress uint64
}

func newProbation(s *supervisor, candidate *binary, baseline orders.Baseline) *probation {
	return &probation{s: s, candidate: candidate, baseline: baseline, began: orders.Read(s.board), signs: map[*place]sign{}}
}

// covers reports whether what befalls a place's process is the candidate's fault.
// What befalls a cell's is its tenants'.
func (t *probation) covers(p *place) bool {
	return t != nil && p.binary == t.candidate && p.Role != node.Cell
}

// ended takes the end of one of the candidate's processes. Where workers were
// crashing already, it is their rate that counts.
func (t *probation) ended(p *place, ran bool, how string) {
	if ran && p.Role == node.Worker && t.baseline.Crashes > 0 {
		return
	}
	if p.binary = t.s.binary; t.verdict == nil {
		t.verdict = fmt.Errorf("%s %s", p, how)
	}
}

// watch returns after a time in which no harm was found, once no process is in doubt.
func (t *probation) watch(least time.Duration) error {
	until := board.Now() + board.Time(least)
	t.s.carryOn(least+2*hangAfter, func() bool {
		if t.harm() != nil {
			return true
		}
		for _, seen := range t.signs {
			if seen.since < until {
				return false
			}
		}
		return t.looked > until
	})
	return t.harm()
}

// harm returns the first thing that the candidate has done wrong.
func (t *probation) harm() error {
	if t == nil {
		return nil
	}
	if t.verdict != nil || board.Now().Sub(t.looked) < lookEvery {
		return t.verdict
	}
	t.looked = board.Now()
	now := orders.Read(t.s.board)
	if t.baseline.Crashes == 0 {
		now.Crashes = t.began.Crashes // ended knows which were the candidate's
	}
	if trouble := t.baseline.Judge(t.began, now, 0); trouble != "" {
		t.verdict = errors.New(trouble)
	}
	for _, p := range t.s.places {
		if t.verdict == nil && t.covers(p) && p.running() && t.hung(p) {
			t.verdict = fmt.Errorf("%s hung", p)
			kill(p.pid)
			t.s.replace(p, t.s.binary)
		}
	}
	return t.verdict
}

func (t *probation) hung(p *place) bool {
	owes, progress := t.debt(p)
	seen, known := t.signs[p]
	switch {
	case !owes:
		delete(t.signs, p)
	case !known || seen.progress != progress:
		t.signs[p] = sign{since: t.looked, progress: progress}
	default:
		return t.looked.Sub(seen.since) > hangAfter
	}
	return false
}

// debt reports whether a process has work that should take it no time, and a count
// that moves when it does any.
func (t *probation) debt(p *place) (owes bool, progress uint64) {
	b, e := t.s.board, t.s.estate
	switch p.Role {
	case node.Worker:
		w := b.Workers[p.Index]
		for i := range w.Counters.Responses {
			progress += w.Counters.Responses[i].Load()
		}
		return t.looked.Sub(board.Time(w.Beat.Load())) > lateBeat || readable(e.Channels[p.Index].Receive) ||
			slices.ContainsFunc(w.Crumbs.InFlight(), func(work board.Work) bool {
				return work.Phase == board.Loading || work.Phase == board.Routing
			}), progress
	case node.Ingress:
		// The two share their listeners, so either's progress clears both.
		for i := range b.Ingress {
			for j := range b.Ingress[i].Counters {
				progress += b.Ingress[i].Counters[j].Load()
			}
		}
		return readable(e.HTTP) || readable(e.HTTPS), progress
	case node.Agent:
		return board.Time(b.Orders.Reported.Load()) < board.At(p.started), 0
	default:
		return false, 0
	}
}

func readable(fd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0
}
