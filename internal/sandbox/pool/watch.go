package pool

import (
	"errors"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// grace is the processor time that a sandbox gets beyond an order's, to stop by itself.
	grace = 2 * time.Millisecond
	// A sandbox that is slow to answer is looked at every lookEvery, and every
	// lookClosely near the end of its time.
	lookEvery, lookClosely = 5 * time.Millisecond, time.Millisecond
	// It is frozen once so many looks in a row have found it asleep where it was.
	stillAtWork, stillAtStart = 3, 200
	// maxUnasked is the processor time that it may use between two orders, to tidy up.
	maxUnasked = 100 * time.Millisecond
	// maxTidying is how much of that may fall into the next order.
	maxTidying = 6 * time.Millisecond
	// tick is how far a running process's clock may be behind.
	tick = 4 * time.Millisecond
)

// activity is what a process's threads are doing.
type activity int

const (
	runnable activity = iota
	asleep
	stopped
)

// watch times a sandbox's orders by the kernel's clock of its processor time.
type watch struct {
	budget time.Duration
	// hurried says that the owner has offended lately.
	hurried bool
	// next is the time of the next look.
	began, ended, next, deadline time.Time
	// These are readings of the clock: when the order began, at the last look, when the
	// last order ended, and up to which jobs have been charged.
	base, seen, settled, charged time.Duration
	used                         time.Duration
	still, maxStill              int
	stray                        [1]byte
}

// begin starts the watch on an order, unless the sandbox has not been at rest since the last.
func (s *process) begin(budget time.Duration) *mishap {
	if n, err := s.results.try(s.stray[:]); n > 0 {
		return errRestless
	} else if err != nil {
		lost := *s.explain(err)
		lost.failure = nil
		return &lost
	}
	clock := s.clock()
	if s.maxStill == stillAtStart { // its time as a blank is nobody's
		s.settled, s.charged = clock, clock
	}
	if s.restless(clock) {
		return errRestless
	}
	s.budget, s.base, s.seen = budget, clock+s.tidying(), clock
	s.began, s.still, s.maxStill = time.Now(), 0, stillAtWork
	s.plan(s.began, 0)
	return nil
}

// tidying is the processor time that the sandbox may yet need to clear up after a heavy
// order, which is not to count against the next.
func (s *process) tidying() time.Duration {
	if s.used < grace || s.activity() == asleep {
		return 0
	}
	return min(s.used/2, maxTidying)
}

func (s *process) restless(clock time.Duration) bool {
	return hasClock && clock-s.settled > maxUnasked
}

func (s *process) finish() {
	s.settled, s.ended = max(s.clock(), s.seen), time.Now()
	s.used = max(s.settled-s.base, 0)
}

// charge returns the processor time that no job has been charged for. The sandbox's word
// counts only as an advance on what the clock has yet to show.
func (s *process) charge(result *sandbox.Result) time.Duration {
	cost := max(s.settled-s.charged, 0)
	if result != nil {
		cost = max(cost, min(result.Spent, tick))
	}
	s.charged += cost
	return cost
}

func (s *process) plan(now time.Time, used time.Duration) {
	left := s.budget + grace - used
	if s.byWallClock(used) {
		left = s.budget + grace - now.Sub(s.began)
	}
	if s.next = now.Add(min(max(left, lookClosely), lookEvery)); s.deadline.Before(s.next) {
		s.next = s.deadline
	}
}

// byWallClock reports whether the order is likely to be one more runaway, which at its low
// priority could take long to use its budget. No light run uses so much.
func (s *process) byWallClock(used time.Duration) bool {
	return s.hurried && s.order.verb == sandbox.Run && used > max(s.budget/3, grace)
}

// look returns why to stop waiting for the sandbox, or else plans the next look.
func (s *process) look() *mishap {
	doing, clock := runnable, s.clock()
	if clock == s.seen {
		doing = s.activity()
	}
	if s.still++; doing == runnable {
		s.still = 0
	}
	s.seen = max(s.seen, clock)
	now, used := time.Now(), s.seen-s.base
	switch {
	case used >= s.budget+grace:
		return s.overran()
	case doing == stopped:
		return errStopped
	case s.still >= s.maxStill:
		return errAsleep
	case !now.Before(s.deadline):
		return errDeadline
	case s.byWallClock(used) && now.Sub(s.began) >= s.budget+grace:
		return errOverdue
	}
	s.plan(now, used)
	return nil
}

// transfer moves some of b through one of the sandbox's pipes, and looks at it while it waits.
func (s *process) transfer(end *pipe, b []byte) (n int, err error) {
	for n == 0 && err == nil {
		if n, err = end.move(b, s.next); n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		// Where this process is the slow one, the sandbox has done its part meanwhile.
		mishap := s.look()
		if n, err = end.try(b); n == 0 && err == nil && mishap != nil {
			return 0, mishap
		}
	}
	s.still = 0
	return n, err
}

func (s *process) write(b []byte) (int, error) { return s.transfer(s.orders, b) }

// watched reads a sandbox's results.
type watched struct{ *process }

func (w watched) Read(b []byte) (int, error) { return w.transfer(w.results, b) }
