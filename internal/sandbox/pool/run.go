package pool

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// lossesBeforeFallback is how many sandboxes a job may lose before it tries the fallback
	// rather than the next that looks ready: what has halted two has probably halted them all.
	lossesBeforeFallback = 2
	// fallbackPause is how long a job that the fallback has failed waits to try it again.
	fallbackPause = 50 * time.Millisecond
)

// Run implements sandbox.Runner. An outcome's Cost is processor time.
func (p *Pool) Run(job sandbox.Job) sandbox.Outcome {
	outcome := p.run(job)
	p.options.Observer.Ran(outcome)
	return outcome
}

func (p *Pool) run(job sandbox.Job) (outcome sandbox.Outcome) {
	var divertAt time.Time
	for losses, again := 0, false; ; again = true {
		s, refusal := p.acquire(job, again, divertAt)
		if refusal == nil && job.Wanted != nil && !job.Wanted() {
			p.handBack(s)
			refusal = sandbox.Fail(sandbox.SwitchedOff, "the action was switched off while it waited")
		}
		if refusal != nil {
			outcome.Failure = refusal
			return outcome
		}
		if s != nil {
			if p.runIn(s, job, &outcome) {
				return outcome
			}
			if losses++; losses < lossesBeforeFallback {
				continue
			}
		}
		if p.mayDivert(divertAt, time.Now()) {
			if p.divert(job, &outcome) {
				return outcome
			}
			divertAt = time.Now().Add(fallbackPause)
		}
	}
}

func (p *Pool) mayDivert(from, now time.Time) bool {
	return p.options.Fallback != nil && !now.Before(from)
}

// runIn gives s back when it is done, and reports whether the job is.
func (p *Pool) runIn(s *process, job sandbox.Job, outcome *sandbox.Outcome) bool {
	if s.demoted && !s.lowered {
		s.lower()
	}
	result, mishap := s.carryOut(job)
	outcome.Cost += s.charge(result)
	switch mishap {
	case nil:
		outcome.Result = *result
	case errDeadline, errCutShort:
		outcome.Failure = outOfTime(s.lowered)
	case errOverdue:
		outcome.Failure = s.overran().failure
	default:
		outcome.Failure = mishap.failure
	}
	if mishap == errDeadline || mishap == errOverdue {
		go p.seeOut(s)
		return true
	}
	p.release(s, outcome.Failure, mishap)
	return mishap == nil || outcome.Failure != nil
}

// seeOut awaits an answer that its job could not, since a kill would only add to the
// load that has made it late.
func (p *Pool) seeOut(s *process) {
	const patience = 4 * sandbox.Patience
	s.deadline, s.hurried = time.Now().Add(patience), false
	result, mishap := s.answer()
	if mishap != nil {
		p.release(s, mishap.failure, mishap)
	} else {
		p.release(s, result.Failure, nil)
	}
}

func outOfTime(lowered bool) *sandbox.Failure {
	if lowered {
		return sandbox.Fail(sandbox.TimedOut, "it did not finish in time at the low priority that the tenant's slow runs have earned")
	}
	return sandbox.Fail(sandbox.Busy, "the node was too busy to finish it in time")
}

// divert reports whether the fallback has settled the job. That gets the timeout and
// half of the time to spare, so that a sandbox here has a chance after it.
func (p *Pool) divert(job sandbox.Job, outcome *sandbox.Outcome) bool {
	left := time.Until(job.Deadline)
	if left <= 0 {
		return false
	}
	if job.Event != nil {
		if outcome.Failure = tooLarge(job.Event, (&sandbox.Order{Verb: sandbox.Run, Event: job.Event}).Append(nil)); outcome.Failure != nil {
			return true
		}
	}
	job.Deadline = job.Deadline.Add(-max(left-job.Timeout, 0) / 2)
	theirs := p.options.Fallback.Run(job)
	if f := theirs.Failure; f != nil && f.Cause.Unserved() {
		return false
	}
	theirs.Cost += outcome.Cost
	*outcome = theirs
	return true
}
