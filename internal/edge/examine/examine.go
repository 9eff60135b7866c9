// Package examine finds out whose work a worker's CPU and memory go to, when the
// supervisor asks. Between examinations, a piece of work costs it a few loads.
//
// Clocks around a piece of work would count whatever preempted it, and miss the
// goroutines that it starts. So CPU comes from a profile, by the labels that
// goroutines wear and inherit. Memory comes from the kernel, which misses none.
package examine

import (
	"bytes"
	"os"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
)

// lookEvery is how often an examination reads the memory where no work begins or ends.
const lookEvery = 10 * time.Millisecond

// Examiner answers a worker's Advice.Examine. A nil Examiner ignores all calls.
type Examiner struct {
	self *board.Worker
	// taken is the last request that was taken up, and busy says that it is unanswered.
	taken  atomic.Uint32
	busy   atomic.Bool
	ledger atomic.Pointer[ledger]
	// heaviest is the tenant that used most of a busy worker in its last examination.
	heaviest atomic.Pointer[finding]
}

type finding struct {
	tenant string
	at     board.Time
}

// New returns the examiner of this process, which has the seat self. It answers a
// request that a predecessor has left open.
func New(self *board.Worker) *Examiner {
	e := &Examiner{self: self}
	var last board.Usage
	self.Usage.Read(&last)
	e.taken.Store(last.Number)
	return e
}

// Poll starts an examination if one has been asked for.
func (e *Examiner) Poll() {
	if e != nil && e.self.Advice.Examine.Load() != e.taken.Load() {
		e.start()
	}
}

// Arrive notes that a request or a handshake has come, whatever becomes of it. label may be nil.
func (e *Examiner) Arrive(label *Label) {
	e.Poll()
	if l := e.open(); l != nil && label != nil {
		l.count(label)
	}
}

// Begin notes that a piece of work starts to run. crumb may be nil.
func (e *Examiner) Begin(label *Label, crumb *board.Crumb) {
	if l := e.open(); l != nil {
		l.begin(label.tenant, crumb, board.Now())
	}
}

// End notes that a piece of work is over, before its crumb is given back.
func (e *Examiner) End(label *Label, crumb *board.Crumb) {
	if l := e.open(); l != nil {
		l.end(label.tenant, crumb, board.Now())
	}
}

func (e *Examiner) open() *ledger {
	if e == nil {
		return nil
	}
	return e.ledger.Load()
}

// Heaviest returns the tenant that had most of the CPU of a busy worker, if an
// examination since then has found one.
func (e *Examiner) Heaviest(since board.Time) string {
	if e == nil {
		return ""
	}
	if found := e.heaviest.Load(); found != nil && found.at > since {
		return found.tenant
	}
	return ""
}

// start does its part in the caller's turn: in a saturated worker, the next is far off.
func (e *Examiner) start() {
	if e.self.Succeeded() || !e.busy.CompareAndSwap(false, true) {
		return
	}
	usage := board.Usage{PID: os.Getpid(), Number: e.self.Advice.Examine.Load()}
	e.taken.Store(usage.Number)
	profile := new(bytes.Buffer)
	_ = pprof.StartCPUProfile(profile) // without one, the counts and the memory still tell
	began, cpu := time.Now(), processTime()
	l := newLedger(func() int64 { all, _ := meter.Resident(); return all })
	e.ledger.Store(l)
	go func() {
		defer e.busy.Store(false)
		Unlabel()
		for time.Since(began) < board.ExamineFor && !l.look(board.Now()) {
			time.Sleep(lookEvery)
		}
		e.ledger.Store(nil)
		usage.Span, usage.CPU = time.Since(began), processTime()-cpu
		pprof.StopCPUProfile()
		l.conclude(&usage, readProfile(profile.Bytes()))
		e.answer(&usage)
	}()
}

func (e *Examiner) answer(usage *board.Usage) {
	found := &finding{at: board.Now()}
	for _, t := range usage.Tenants {
		if t.CPU > usage.CPU/2 && t.CPU > usage.Span/10 {
			found.tenant = t.Tenant
		}
	}
	e.heaviest.Store(found)
	if !e.self.Succeeded() {
		e.self.Usage.Write(usage)
	}
}

func processTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}
