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

// request is a job as it is sent. It does not refer to the job's event.
type request struct {
	*sandbox.Program
	order    []byte
	vet      bool
	deadline time.Time
}

func requestFor(job sandbox.Job) request {
	order := sandbox.Order{Verb: sandbox.Run, Timeout: job.Timeout, Event: job.Event}
	if job.Event == nil {
		order.Verb = sandbox.Vet
	}
	return request{job.Program, order.Append(nil), job.Event == nil, job.Deadline}
}

func (r request) encode(left time.Duration) []byte {
	return append(appendNamed(nil, head{r.Owner.Life, r.ScriptDigest, r.DataDigest, left}, r.Owner.Tenant), r.order...)
}

// Borrow returns by the job's deadline. With an error, the outcome is Unavailable and the
// fault is the lender's: nothing that a script does can cause one.
func (b *Borrower) Borrow(job sandbox.Job) (sandbox.Outcome, error) {
	type answer struct {
		sandbox.Outcome
		err error
	}
	if left := time.Until(job.Deadline); left > 2*wayBack {
		r, answered, timer := requestFor(job), make(chan answer, 1), time.NewTimer(left)
		defer timer.Stop()
		go func() {
			outcome, err := b.send(r)
			answered <- answer{outcome, err}
		}()
		select {
		case a := <-answered:
			return a.Outcome, a.err
		case <-timer.C:
		}
	}
	return Unavailable("the time ran out while waiting for another node's sandbox"), nil
}

func (b *Borrower) send(r request) (outcome sandbox.Outcome, err error) {
	for again := true; again; {
		ln := b.take()
		reused := ln != nil
		if !reused {
			if ln, err = b.dial(); err != nil {
				break
			}
		}
		if outcome, err = ln.borrow(r); err == nil {
			b.keep(ln)
			return outcome, nil
		}
		_ = ln.Close()
		// One that was idle may have been closed meanwhile, which says nothing of the next.
		again = reused && !errors.Is(err, errSilent) && !errors.Is(err, errProtocol) && time.Now().Before(r.deadline)
	}
	return Unavailable("no other node's sandbox answers"), err
}

// HangUp closes the idle connections.
func (b *Borrower) HangUp() {
	for ln := b.take(); ln != nil; ln = b.take() {
		_ = ln.Close()
	}
}

func (b *Borrower) dial() (*line, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Silence)
	defer cancel()
	conn, err := b.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return newLine(&impatient{Conn: conn}), nil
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

func (ln *line) borrow(r request) (sandbox.Outcome, error) {
	began := time.Now()
	_ = ln.SetDeadline(r.deadline.Add(overtime))
	unsent := [...]*sandbox.Order{needScript: {Verb: sandbox.Compile, Script: r.Script}, needData: {Verb: sandbox.SetData, Data: r.Data}}
	_, err := ln.Write(r.encode(r.deadline.Sub(began) - wayBack))
	for beats := 0; err == nil; {
		var word byte
		switch word, err = ln.in.ReadByte(); {
		case err != nil:
		case word == done:
			return ln.readOutcome(r.vet, began)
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
func (ln *line) readOutcome(vet bool, began time.Time) (sandbox.Outcome, error) {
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
	case result.Failure == nil && (result.Event == nil) != vet, result.Failure != nil && result.Failure.Cause == sandbox.SwitchedOff:
		return sandbox.Outcome{}, errProtocol
	}
	passed := time.Since(began)
	result.Spent = min(result.Spent, passed)
	return sandbox.Outcome{Result: *result, Cost: min(max(t.Cost, 0), passed), Node: node}, nil
}
