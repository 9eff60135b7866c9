package action

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// MaxActions is how many different actions one request may run.
const MaxActions = 16

var (
	errTooMany     = sandbox.Fail(sandbox.Busy, "the rules name over %d actions for one request; have fewer of them match", MaxActions)
	errSwitchedOff = sandbox.Fail(sandbox.SwitchedOff, "the script keeps failing, and is switched off for a while")
)

// Owner is the request that a Chain works for.
type Owner interface {
	// Run waits for a job's outcome.
	sandbox.Runner
	// Write passes a note on, with the request's identifier.
	Journal
	// Hold charges the tenant for memory until the request ends.
	Hold(bytes int)
	// Count hears how each run has ended.
	Count(sandbox.Cause)
}

// Chain takes one request through its actions: Add, Begin, Request, and then Response for
// the head that the client is to get. Each script gets the event as the one before has left
// it, and a run that fails leaves it as it was. The zero value is ready, as is one that is Reset.
type Chain struct {
	// Runs has those so far, in order.
	Runs []Run

	owner Owner
	steps []step
	// first is the request as it was before any script, and event as it stands.
	first sandbox.Event
	event *sandbox.Event
	// request and response are the heads that scripts were shown, and shown is the response hook's first event.
	request, response head
	shown             sandbox.Event
	// responded says that the response hook has had its one chance.
	responded bool
}

type step struct {
	action  *Action
	version *Version
}

// Run is what became of one action at one hook.
type Run struct {
	Action, Version string
	Hook            sandbox.Hook
	// Cause is zero for a success.
	Cause sandbox.Cause
	// Took is the time that the request waited, and Node the peer that ran the script, if one did.
	Took time.Duration
	Node string
}

// String describes a failed run, in none of the script's own words.
func (r Run) String() string {
	return fmt.Sprintf("action %s, version %s: %s at the %s hook", r.Action, r.Version, r.Cause, r.Hook)
}

// Reset forgets the request, and keeps the memory of an ordinary one.
func (c *Chain) Reset() {
	c.request.reset()
	c.response.reset()
	*c = Chain{
		Runs: emptied(c.Runs), steps: emptied(c.steps), request: c.request, response: c.response,
		first: sandbox.Event{Origins: emptied(c.first.Origins), Context: emptied(c.first.Context)},
	}
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// Add puts an action at the end of the chain, unless it is there already.
func (c *Chain) Add(a *Action) {
	if !slices.ContainsFunc(c.steps, func(s step) bool { return s.action == a }) {
		c.steps = append(c.steps, step{action: a})
	}
}

// Version returns the name of the one that Begin has chosen for an action, or "".
func (c *Chain) Version(a *Action) string {
	for _, s := range c.steps {
		if s.action == a && s.version != nil {
			return s.version.Name
		}
	}
	return ""
}

// Request runs the request hook, until a script answers. It returns the event as it then
// stands, or else the failed run of an action that is required.
func (c *Chain) Request() (*sandbox.Event, *Run) {
	for i, s := range c.steps {
		if !s.action.OnRequest {
			continue
		}
		if failed := c.run(i); failed != nil {
			c.responded = true
			return nil, failed
		}
		if contract.Answers(c.event) {
			break
		}
		c.event.Status, c.event.Body, c.event.HasBody = 0, "", false
	}
	return c.event, nil
}

// run moves the event on by one step, and returns a run that fails the request.
func (c *Chain) run(index int) *Run {
	s, began, hook := c.steps[index], time.Now(), c.event.Hook
	var outcome sandbox.Outcome
	admitted, probe := false, false
	if index >= MaxActions {
		outcome.Failure = errTooMany
	} else if admitted, probe = s.version.breaker.admit(began); admitted {
		outcome = c.attempt(s, probe, began)
	} else {
		outcome.Failure = errSwitchedOff
	}
	ended := time.Now()
	run := Run{Action: s.action.Name, Version: s.version.Name, Hook: hook, Took: ended.Sub(began), Node: outcome.Node}
	if outcome.Failure != nil {
		run.Cause = outcome.Failure.Cause
	}
	c.owner.Count(run.Cause)
	note := Note{Program: s.version.program, Time: began, Action: run.Action, Version: run.Version, Hook: hook, Logs: outcome.Logs, Failure: outcome.Failure}
	if len(note.Logs) > 0 || run.Cause != 0 {
		c.owner.Write(note)
	}
	if admitted {
		note.Time = ended
		c.announce(s.version.breaker.report(run.Cause, probe, run.Took > 2*note.Timeout, ended), note)
	}
	if c.Runs = append(c.Runs, run); run.Cause != 0 && s.action.Required {
		return &c.Runs[len(c.Runs)-1]
	}
	return nil
}

// attempt runs a script, and takes its event if the contract allows.
func (c *Chain) attempt(s step, probe bool, now time.Time) sandbox.Outcome {
	program := s.version.program
	contract.Name(c.event.Context, s.action.Name, s.version.Name)
	job := sandbox.Job{Program: program, Event: c.event, Deadline: now.Add(program.Timeout + sandbox.Patience)}
	if !probe {
		job.Wanted = s.version.wanted // the breaker may open while it is queued
	}
	outcome := c.owner.Run(job)
	if outcome.Failure != nil {
		return outcome
	}
	var next *sandbox.Event
	if next, outcome.Failure = contract.Judge(c.event, outcome.Event); next != nil {
		c.owner.Hold(weigh(outcome.Event))
		c.event = next
	}
	return outcome
}

// announce tells the tenant and the operator of a breaker that the noted run has opened or closed.
func (c *Chain) announce(what change, note Note) {
	if what == unchanged {
		return
	}
	log := slog.With("tenant", note.Owner.Tenant, "action", note.Action, "version", note.Version)
	line := sandbox.Log{Level: sandbox.Info, Text: "the action is switched on again in this worker"}
	if what == opened {
		line = sandbox.Log{Level: sandbox.Warn, Text: fmt.Sprintf("the action is switched off in this worker after %d failures in a row, until a trial run passes", failureLimit)}
		log.Warn("action switched off", "cause", note.Failure.Cause.String())
	} else {
		log.Info("action switched on")
	}
	note.Logs, note.Failure = []sandbox.Log{line}, nil
	c.owner.Write(note)
}
