package loan

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// maxIdle bounds the connections that a borrower keeps for later jobs.
const maxIdle = 16

// Borrower sends jobs to one lender. It is safe for concurrent use.
type Borrower struct {
	// Dial returns an authenticated connection to the lender.
	Dial func(context.Context) (net.Conn, error)

	mu   sync.Mutex
	idle []*line
}

// Borrow returns by the job's deadline. With an error, the outcome is Unavailable and the
// fault is the lender's: nothing that a script does can cause one.
func (b *Borrower) Borrow(job sandbox.Job) (outcome sandbox.Outcome, err error) {
	for time.Until(job.Deadline) > 2*wayBack {
		ln := b.take()
		reused := ln != nil
		if !reused {
			ln, err = b.dial(job.Deadline)
		}
		if ln != nil {
			if outcome, err = ln.borrow(job); err == nil {
				b.keep(ln)
				return outcome, nil
			}
			_ = ln.Close()
		}
		// One that was idle may have been closed meanwhile, which says nothing of the next.
		if !errors.Is(err, errLate) && (!reused || errors.Is(err, errSilent) || errors.Is(err, errProtocol)) {
			return Unavailable("no other node's sandbox answers"), err
		}
	}
	return Unavailable("the time ran out while waiting for another node's sandbox"), nil
}

// HangUp closes the idle connections.
func (b *Borrower) HangUp() {
	for ln := b.take(); ln != nil; ln = b.take() {
		_ = ln.Close()
	}
}

func (b *Borrower) dial(deadline time.Time) (*line, error) {
	conn := &impatient{deadline: deadline}
	ctx, cancel := context.WithDeadline(context.Background(), conn.within(Silence))
	defer cancel()
	var err error
	if conn.Conn, err = b.Dial(ctx); err == nil {
		return newLine(conn), nil
	} else if time.Until(deadline) <= 0 {
		return nil, errLate
	}
	return nil, err
}

func (b *Borrower) take() (ln *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.idle) - 1; last >= 0 {
		ln, b.idle[last] = b.idle[last], nil
		b.idle = b.idle[:last]
	}
	return ln
}

func (b *Borrower) keep(ln *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.idle) == maxIdle {
		_ = ln.Close()
		return
	}
	b.idle = append(b.idle, ln)
}

func appendJob(dst []byte, job sandbox.Job, left time.Duration) []byte {
	order := sandbox.Order{Verb: sandbox.Run, Timeout: job.Timeout, Event: job.Event}
	if job.Event == nil {
		order.Verb = sandbox.Vet
	}
	return order.Append(appendNamed(dst, head{job.Owner.Life, job.ScriptDigest, job.DataDigest, left}, job.Owner.Tenant))
}

func (ln *line) borrow(job sandbox.Job) (sandbox.Outcome, error) {
	began := time.Now()
	ln.Conn.(*impatient).deadline = job.Deadline
	unsent := [...]*sandbox.Order{needScript: {Verb: sandbox.Compile, Script: job.Script}, needData: {Verb: sandbox.SetData, Data: job.Data}}
	_, err := ln.Write(appendJob(nil, job, job.Deadline.Sub(began)-wayBack))
	for beats := 0; err == nil; {
		var word byte
		switch word, err = ln.in.ReadByte(); {
		case err != nil:
		case word == done:
			return ln.readOutcome(job, began)
		case word == beat && beats < maxBeats:
			beats++
		case int(word) < len(unsent) && unsent[word] != nil:
			_, err = ln.Write(unsent[word].Append(nil))
			unsent[word] = nil
		default:
			err = errProtocol
		}
	}
	return sandbox.Outcome{}, err
}

// readOutcome returns one that fits the job, and claims no more time than has passed.
func (ln *line) readOutcome(job sandbox.Job, began time.Time) (sandbox.Outcome, error) {
	var t tail
	node, err := readNamed(ln.in, &t)
	if err != nil {
		return sandbox.Outcome{}, err
	}
	result, err := ln.messages.Result()
	switch {
	case errors.Is(err, sandbox.ErrProtocol):
		return sandbox.Outcome{}, errProtocol
	case err != nil:
		return sandbox.Outcome{}, err
	case result.Failure == nil && (result.Event == nil) != (job.Event == nil), result.Failure != nil && result.Failure.Cause == sandbox.SwitchedOff:
		return sandbox.Outcome{}, errProtocol
	}
	passed := time.Since(began)
	result.Spent = min(result.Spent, passed)
	return sandbox.Outcome{Result: *result, Cost: min(max(t.Cost, 0), passed), Node: node}, nil
}
