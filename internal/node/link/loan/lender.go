package loan

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// idleFor is how long a lender keeps a connection that has no job.
const idleFor = time.Minute

// Lender takes jobs from any number of borrowers, within one set of limits. The zero
// Lender is ready for use.
type Lender struct {
	rations rations
	shelf   shelf
	// fetches has one job ask for what many lack.
	fetches singleflight.Group
}

// Terms are those of one borrower.
type Terms struct {
	// Name tells its ration from the others'.
	Name string
	// Bars reports whether a tenant's jobs are to be turned away.
	Bars func(tenant string) bool
	Run  func(sandbox.Job) sandbox.Outcome
}

// Serve answers a borrower's jobs until the connection is of no more use. Once draining has
// ended it takes none, so that the borrower dials again and reaches a successor.
func (l *Lender) Serve(draining context.Context, conn net.Conn, terms Terms) {
	for ln := newLine(conn); ; {
		_ = ln.SetDeadline(time.Now().Add(idleFor))
		var h head
		name, err := readNamed(ln.in, &h)
		if err != nil || draining.Err() != nil || !store.ValidName(name) {
			return
		}
		j := &loan{
			Lender: l, line: ln, Terms: terms,
			job: sandbox.Job{
				Program:  &sandbox.Program{Owner: sandbox.Owner{Tenant: name, Life: h.Life}, ScriptDigest: h.Script, DataDigest: h.Data},
				Deadline: time.Now().Add(min(max(h.Left, 0), maxTime)),
			},
		}
		if j.serve() != nil {
			return
		}
	}
}

// Idle reports whether the lender has no job.
func (l *Lender) Idle() bool { return l.rations.idle() }

// Tidy drops the scripts and data that have gone unused. Call it every second or so.
func (l *Lender) Tidy() { l.shelf.expire() }

// loan is a job in a lender's hands.
type loan struct {
	*Lender
	*line
	Terms
	job sandbox.Job
	// held is what it has of the rations.
	held share

	// hushed says that nothing more may be written for this job.
	writing sync.Mutex
	hushed  bool
}

// serve returns an error where the connection is of no more use.
func (j *loan) serve() error {
	_ = j.SetDeadline(j.job.Deadline.Add(overtime))
	defer func() { j.rations.release(j.Name, j.job.Owner, j.held) }()
	time.AfterFunc(beatEvery, j.beat)
	defer j.hush()
	var outcome sandbox.Outcome
	if err := j.gather(); err == nil {
		outcome = j.Run(j.job)
	} else if refusal, ok := errors.AsType[*sandbox.Failure](err); ok {
		outcome = failed(refusal)
	} else {
		return err
	}
	return j.say(outcome.Append(appendNamed([]byte{done}, tail{outcome.Cost}, outcome.Node))...)
}

func (j *loan) beat() {
	if j.say(beat) == nil {
		time.AfterFunc(beatEvery, j.beat)
	}
}

func (j *loan) hush() {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.hushed = true
}

func (j *loan) say(message ...byte) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.hushed {
		return net.ErrClosed
	}
	j.hushed = message[0] == done
	_, err := j.Write(message)
	return err
}

// gather completes the job. An error that is a *sandbox.Failure is to be its answer.
func (j *loan) gather() error {
	order, err := j.receive(1)
	switch {
	case err != nil:
		return err
	case order.Verb != sandbox.Run && order.Verb != sandbox.Vet || order.Timeout < sandbox.MinTimeout:
		return errProtocol
	case j.Bars(j.job.Owner.Tenant):
		return sandbox.Fail(sandbox.Unavailable, barred)
	}
	j.job.Timeout, j.job.Event = order.Timeout, order.Event
	if order, err = j.obtain(label{j.job.Owner, needScript, j.job.ScriptDigest}); err != nil {
		return err
	}
	j.job.Script = order.Script
	if order, err = j.obtain(label{j.job.Owner, needData, j.job.DataDigest}); err != nil {
		return err
	}
	j.job.Data = order.Data
	return nil
}

// receive reads an order if the rations have room for it and for some more jobs, or else skips it.
func (j *loan) receive(jobs int) (*sandbox.Order, error) {
	size, err := j.nextSize()
	if err != nil {
		return nil, err
	}
	if size > ownerRation.bytes {
		return nil, errProtocol
	}
	if refusal := j.rations.take(j.Name, j.job.Owner, share{jobs, size}); refusal != nil {
		if _, err := j.in.Discard(size); err != nil {
			return nil, err
		}
		return nil, refusal
	}
	j.held = j.held.plus(share{jobs, size})
	return j.messages.Order()
}

// obtain returns the order that holds a script or data: from the shelf, from another job
// that is fetching it, or from the borrower.
func (j *loan) obtain(wanted label) (*sandbox.Order, error) {
	if order := j.shelf.get(wanted); order != nil {
		return order, nil
	}
	for time.Now().Before(j.job.Deadline) {
		own := false
		order, err, _ := j.fetches.Do(fmt.Sprint(wanted), func() (any, error) {
			own = true
			if order := j.shelf.get(wanted); order != nil {
				return order, nil
			}
			return j.fetch(wanted)
		})
		if err == nil || own {
			return order.(*sandbox.Order), err
		}
	}
	return nil, sandbox.Fail(sandbox.Unavailable, "the script or its data did not reach another node in time")
}

func (j *loan) fetch(wanted label) (*sandbox.Order, error) {
	if err := j.say(wanted.need); err != nil {
		return nil, err
	}
	before := j.held.bytes
	order, err := j.receive(0)
	if err != nil {
		return nil, err
	}
	if !wanted.fits(order) {
		return nil, errProtocol
	}
	j.shelf.put(wanted, order, j.held.bytes-before)
	return order, nil
}
