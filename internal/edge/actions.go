package edge

import (
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/action"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/meter"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/edge/rules"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// This file runs the request hook of the actions that rules name. Its neighbours,
// actions_*.go, have the response hook and the records.

var (
	errActionPath   = message.Refusal(message.BadRequest, "origins could take this path for another")
	errActionClimb  = message.Refusal(message.BadRequest, "an action makes a path with a . or .. segment from this request")
	errActionTarget = message.Refusal(message.TargetTooLong, "an action makes a URL of over 32 KiB from this request")
	errNoSandbox    = sandbox.Fail(sandbox.Unavailable, "this process has no sandbox")
)

// tenantActions is a Tenant's.
type tenantActions struct {
	actions lazy[*action.Set]
	// skipped counts the failed runs that are kept as recent errors, though their requests went on.
	skipped throttle
}

// scripting is a call's.
type scripting struct {
	// scripted says that a rule which matched names an action.
	scripted bool
	// answered says that the response hook has sent a whole response, so the rest of the origin's does not matter.
	answered bool
	// restated says that it has changed the status.
	restated bool
}

type actionScratch struct {
	chain action.Chain
	hook  responseHook
}

func (t *Tenant) actionSet() *action.Set {
	set, _ := t.actions.get(t, func(t *Tenant) (*action.Set, error) {
		set := action.Load(&t.image.Tenant)
		t.grow(set.Size)
		return set, nil
	})
	return set
}

// runActions prepares the trip, also for a request that will make none, since scripts see
// the request as an origin would. It returns the event of a script that answers.
func (c *call) runActions() (answer *sandbox.Event, failure *message.Failure) {
	c.clock.Enter(phase.Actions)
	if failure = c.prepareTrip(); failure == nil {
		failure = c.beginActions()
	}
	if failure != nil || c.explained {
		return nil, failure
	}
	event, failed := c.chain.Request()
	switch {
	case failed != nil:
		return nil, actionFailure(*failed)
	case contract.Answers(event):
		return event, nil
	case !c.forwards():
		return nil, nil
	}
	// The wait for scripts is none of the origin's, which a rollout's gate would hold against its release.
	c.trip.Start = time.Now()
	if event.Origin != sandbox.NoOrigin {
		c.tenant.groups[c.plan.group].Pin(&c.trip, event.Origin)
	}
	return nil, c.editByActions()
}

// forwards reports whether the request is for an origin, unless a script answers it.
func (c *call) forwards() bool { return c.plan.group >= 0 && c.ruleRun.Ending() == nil }

func (c *call) beginActions() (refusal *message.Failure) {
	if failure := c.underRules(func() error {
		set := c.tenant.actionSet()
		for _, rule := range c.ruleRun.Matched {
			for _, index := range rule.Actions {
				c.chain.Add(&set.Actions[index])
			}
		}
		scene := action.Scene{Request: &c.trip.Request, Subject: c.subject(), Facts: contract.Facts{
			Now: c.start, RequestID: contract.Text(contract.View(c.client.id)), Route: contract.View(c.route.Name()),
		}}
		if c.forwards() {
			scene.Group = c.tenant.groups[c.plan.group]
		}
		if scene.Path, refusal = c.publicPath(); refusal == nil {
			c.chain.Begin(actionOwner{c}, scene)
		}
		return nil
	}); failure != nil {
		return failure
	}
	return refusal
}

// publicPath returns the path as rules have left it, without the route's origin_path. It
// has no dot segments, by which a client could pass a guard or leave a script's prefix.
func (c *call) publicPath() ([]byte, *message.Failure) {
	path, certain := c.subject().ResolvedPath()
	if !certain {
		return nil, errActionPath
	}
	if c.pathRewrite == nil {
		return path, nil
	}
	mark := len(c.text)
	c.text, _ = c.pathRewrite.AppendPath(c.text, rules.Routed{Path: &c.path, Match: c.match}, c.subject(), &c.rewritten) // rewrite has checked it
	return c.text[mark:], nil
}

// editByActions makes the scripts' changes to the trip.
func (c *call) editByActions() *message.Failure {
	t := &c.trip
	changes := c.chain.Edit(&t.Request)
	if c.header = t.Request.Header; changes.DroppedVia && !c.loopMarked {
		if failure := c.markLoop(); failure != nil {
			return failure
		}
	}
	if changes.Host != nil {
		t.Request.Host, t.KeepHost = changes.Host, true
	}
	if changes.Path == nil && changes.Query == nil {
		return nil
	}
	path, query := rules.CutQuery(t.Request.Target)
	mark := len(c.text)
	if changes.Path == nil {
		c.text = append(c.text, path...)
	} else if failure := c.mount(changes.Path); failure != nil {
		return failure
	}
	if changes.Query != nil {
		query = changes.Query
	}
	if c.text = append(c.text, query...); len(c.text)-mark > message.MaxTarget {
		return errActionTarget
	}
	t.Request.Target = c.text[mark:]
	return nil
}

// mount appends to c.text what the origin gets for a path that a script has written. Such
// a path is often made of a client's text, so one that could climb ends the request: were
// the run to fail instead, any client could have the script skipped.
func (c *call) mount(path []byte) *message.Failure {
	if c.rewritten.Parse(path); c.rewritten.HasDots() {
		return errActionClimb
	}
	base := c.route.OriginPath()
	if len(base) == 0 || c.pathRewrite != nil && c.pathRewrite.Whole() {
		c.text = append(c.text, path...)
		return nil
	}
	c.text = c.rewritten.AppendUnder(c.text, base, route.Fixed(&c.path, c.match))
	return nil
}

// answerByAction sends a script's answer, as a rule's reply is sent.
func (c *call) answerByAction(event *sandbox.Event) *message.Failure {
	c.header = c.chain.Answer(c.header)
	c.maintenance = event.Status == 503 && c.header.Find("Retry-After") != nil
	c.editResponse(nil)
	return c.answerOrPage(event.Status, []byte(event.Body))
}

// actionFailure is that of a request whose required action has failed. Only what a script
// has done counts against its tenant's release.
func actionFailure(run action.Run) *message.Failure {
	failure := &message.Failure{Cause: message.ActionFailed, Hint: "an action of this site failed", Err: errors.New(run.String())}
	if run.Cause.Unserved() {
		failure.Cause, failure.Hint, failure.RetryAfter = message.SwitchedOff, "an action of this site cannot be run at present", time.Second
	}
	return failure
}

func (c *call) forgetActions() {
	if c.scripted {
		c.chain.Reset()
	}
}

func (*Server) tasteActions(t *Tenant, step func()) error {
	if t.image.ActionsLength() > 0 {
		t.actionSet()
		step()
	}
	return nil
}

// actionOwner is a call as an action.Owner.
type actionOwner struct{ c *call }

// Run waits outside the tenant's turn, and as no suspect: the work is another process's.
func (o actionOwner) Run(job sandbox.Job) (outcome sandbox.Outcome) {
	c := o.c
	if c.server.Sandboxes == nil {
		outcome.Failure = errNoSandbox
		return outcome
	}
	phase := c.crumb.Phase()
	c.crumb.Enter(board.Waiting)
	outcome = c.server.Sandboxes.Run(job)
	c.crumb.Enter(phase)
	c.charge.Account().Owe(outcome.Cost)
	return outcome
}

func (o actionOwner) Write(note action.Note) {
	if journal := o.c.server.Journal; journal != nil {
		began := time.Now()
		note.RequestID = string(o.c.client.id)
		journal.Write(note)
		o.c.charge.Account().Owe(time.Since(began)) // masking costs more with each secret
	}
}

func (o actionOwner) Hold(bytes int) {
	o.c.charge.Hold(bytes)
	o.c.memory += bytes
	meter.Hold(bytes)
}

func (o actionOwner) Count(cause sandbox.Cause) {
	if b := o.c.server.Board; b != nil {
		b.Sandboxes.Runs[cause].Add(1)
	}
}
