package pool

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// keptBuffer is the largest buffer for orders that a process keeps.
const keptBuffer = 32 << 10

// contents is what a sandbox has been given.
type contents struct {
	// data is zero until it has some.
	data  sandbox.Digest
	slots []slot
	jobs  uint64
	// order is the latest of the job in hand, and unsent what is left to write of it.
	order          order
	buffer, unsent []byte
}

// slot has a zero script where it is empty. used is the number of the last job that it served.
type slot struct {
	script sandbox.Digest
	used   uint64
}

// order is what its answer is judged by. digest is that of the data or the script that it brings.
type order struct {
	verb   sandbox.Verb
	slot   int
	digest sandbox.Digest
}

// carryOut gives the sandbox what it lacks for a job, and then the job.
func (s *process) carryOut(job sandbox.Job) (*sandbox.Result, *mishap) {
	s.order, s.deadline = order{}, job.Deadline
	s.jobs++
	if s.data != job.DataDigest && (s.data != sandbox.Digest{} || job.Data != nil && len(job.Data.KV)+len(job.Data.Secrets) > 0) {
		data := &sandbox.Order{Verb: sandbox.SetData, Data: cmp.Or(job.Data, &sandbox.Data{})}
		if result, mishap := s.ask(data, job.DataDigest); mishap != nil || result.Failure != nil {
			return result, mishap
		}
	}
	at := slices.IndexFunc(s.slots, func(held slot) bool { return held.used != 0 && held.script == job.ScriptDigest })
	if at < 0 {
		at = s.emptySlot()
		compile := &sandbox.Order{Verb: sandbox.Compile, Slot: at, Script: job.Script}
		if result, mishap := s.ask(compile, job.ScriptDigest); mishap != nil || result.Failure != nil {
			return result, mishap
		}
	}
	s.slots[at].used = s.jobs
	timeout := min(cmp.Or(job.Timeout, sandbox.DefaultTimeout), sandbox.MaxTimeout)
	run := sandbox.Order{Verb: sandbox.Run, Slot: at, Timeout: timeout, Event: job.Event}
	if job.Event == nil {
		run.Verb = sandbox.Vet
	}
	return s.ask(&run, sandbox.Digest{})
}

// emptySlot gives up the script that was used longest ago, if it must.
func (s *process) emptySlot() (at int) {
	for i := range s.slots {
		if s.slots[i].used < s.slots[at].used {
			at = i
		}
	}
	if len(s.slots) == 0 || s.slots[at].used != 0 && len(s.slots) < sandbox.Slots {
		at, s.slots = len(s.slots), append(s.slots, slot{})
	}
	s.slots[at] = slot{}
	return at
}

func (s *process) ask(o *sandbox.Order, digest sandbox.Digest) (*sandbox.Result, *mishap) {
	s.order = order{}
	message := o.Append(s.buffer[:0])
	if cap(message) <= keptBuffer {
		s.buffer = message
	}
	if failure := tooLarge(o.Event, message); failure != nil {
		return &sandbox.Result{Failure: failure}, nil
	}
	if mishap := s.begin(cmp.Or(o.Timeout, sandbox.PrepareTimeout)); mishap != nil {
		return nil, mishap
	}
	s.order, s.unsent = order{o.Verb, o.Slot, digest}, message
	return s.answer()
}

// tooLarge refuses an order's event where its reader would hang up. e may be nil.
func tooLarge(e *sandbox.Event, message []byte) *sandbox.Failure {
	if e == nil || len(message) <= sandbox.MaxEvent && len(e.Body) <= sandbox.MaxBody &&
		max(len(e.Headers), len(e.ResponseHeaders), len(e.Cookies), len(e.Origins), len(e.Context)) <= sandbox.MaxFields {
		return nil
	}
	return sandbox.Fail(sandbox.BadResult, "its event is too large: the limits are %d KiB, and %d headers", sandbox.MaxEvent>>10, sandbox.MaxFields)
}

// answer completes the exchange that is under way. After errDeadline or errOverdue it may be called again.
func (s *process) answer() (*sandbox.Result, *mishap) {
	result, err := s.exchange()
	s.finish()
	if err != nil {
		return nil, s.explain(err)
	}
	failure, verb := result.Failure, s.order.verb
	if s.buffered.Buffered() > 0 || failure != nil && failure.Cause > sandbox.OutOfStack ||
		failure == nil && (result.Event != nil) != (verb == sandbox.Run) {
		return nil, brokeProtocol()
	}
	took := s.ended.Sub(s.began)
	result.Spent = min(result.Spent, took)
	switch {
	case failure != nil:
	case verb == sandbox.SetData:
		s.data = s.order.digest
	case verb == sandbox.Compile:
		s.slots[s.order.slot] = slot{s.order.digest, s.jobs}
	case min(s.used, took) > s.budget+grace:
		result.Event, result.Failure = nil, s.overran().failure
	}
	return result, nil
}

func (s *process) exchange() (*sandbox.Result, error) {
	for move := s.orders.try; len(s.unsent) > 0; move = s.write {
		n, err := move(s.unsent)
		if s.unsent = s.unsent[n:]; err != nil {
			return nil, err
		}
	}
	s.unsent = nil
	if _, err := s.buffered.Peek(1); err != nil {
		return nil, err
	}
	result, err := s.reader.Result()
	if errors.Is(err, errDeadline) || errors.Is(err, errOverdue) {
		return nil, errCutShort
	}
	return result, err
}

// greet awaits a new sandbox's Hello.
func (s *process) greet() (*sandbox.Hello, *mishap) {
	const budget, patience = 5 * time.Second, 10 * time.Second
	now := time.Now()
	s.watch = watch{budget: budget, began: now, deadline: now.Add(patience), next: now.Add(lookEvery), maxStill: stillAtStart}
	hello, err := s.reader.Hello()
	if err == nil && s.buffered.Buffered() == 0 {
		return hello, nil
	}
	mishap := *s.explain(cmp.Or(err, sandbox.ErrProtocol))
	if s.hasExited() && len(s.lastWords) > 0 { // which no tenant has had a part in
		mishap.what += ": " + firstLine(s.lastWords)
	}
	return nil, &mishap
}
