package pool

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// owner is what a pool has for one sandbox.Owner. The pool's lock guards it.
type owner struct {
	name sandbox.Owner
	// processes counts its sandboxes. idle has those with no job, the latest used last.
	processes int
	idle      []*process
	// queue is empty while any is idle. crowded is when it last ceased to be empty.
	queue   []*waiter
	crowded time.Time
	// usual is a moving average of how long a run takes. latest has the last two.
	usual  time.Duration
	latest [2]time.Duration
	conduct
	// unfit has the scripts and data that a sandbox could not take in.
	unfit             map[sandbox.Digest]verdict
	hungry, dismissed bool
}

type verdict struct {
	failure sandbox.Failure
	until   time.Time
}

// waiter is a job in a queue. It gets a sandbox, or nil where they are down.
type waiter struct {
	turn chan *process
	// divertAt is the time from which it would rather try the fallback.
	divertAt time.Time
}

func (o *owner) vacant() bool { return o.processes == 0 && len(o.queue) == 0 }

// expectedWait errs on the short side, so that one slow run turns nobody away.
func (o *owner) expectedWait() time.Duration {
	return time.Duration(len(o.queue)) * min(o.usual, o.latest[0], o.latest[1]) / time.Duration(max(o.processes, 1))
}

func (o *owner) timeRun(took time.Duration) {
	o.usual += (took - o.usual) / 8
	o.latest = [...]time.Duration{took, o.latest[0]}
}

// offer gives s to the first job in the queue, or else keeps it.
func (o *owner) offer(s *process, now time.Time) {
	if s.inHand = len(o.queue) > 0; !s.inHand {
		o.idle, s.rested = append(o.idle, s), now
		return
	}
	o.hand(s, now)
	o.queue[0].turn <- s
	o.queue[0], o.queue = nil, o.queue[1:]
}

// hand tells s what its next job is to know of the owner's conduct.
func (o *owner) hand(s *process, now time.Time) {
	s.inHand, s.demoted, s.hurried = true, o.demoted(now), o.offended(now)
}

func (o *owner) turnAway(which func(*waiter) bool) {
	o.queue = slices.DeleteFunc(o.queue, func(w *waiter) bool {
		if !which(w) {
			return false
		}
		w.turn <- nil
		return true
	})
}

// remember spares sandboxes a second try at what has failed, for a while.
func (o *owner) remember(what sandbox.Digest, failure *sandbox.Failure, until time.Time) {
	if o.unfit == nil || len(o.unfit) >= sandbox.Slots {
		o.unfit = map[sandbox.Digest]verdict{}
	}
	o.unfit[what] = verdict{*failure, until}
}

func (o *owner) recall(program *sandbox.Program, now time.Time) *sandbox.Failure {
	if o.unfit == nil {
		return nil
	}
	for _, what := range [...]sandbox.Digest{program.DataDigest, program.ScriptDigest} {
		if v := o.unfit[what]; now.Before(v.until) {
			return new(v.failure)
		}
	}
	return nil
}
