package cli

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
)

// actionTestCommand reads neither BULKHEAD_TIMEOUT nor BULKHEAD_SECRET, which are set for
// other commands and mean something else there.
type actionTestCommand struct {
	File string `arg:"" name:"file" help:"A script, or a tenant file or a folder of them."`

	URL      string   `name:"url" default:"/" placeholder:"URL" help:"The request's URL, or only its path (default /)."`
	Method   string   `short:"X" default:"GET" placeholder:"METHOD" help:"The request's method (default GET)."`
	Header   []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the request. Repeat it for more."`
	ClientIP string   `name:"client-ip" placeholder:"IP" help:"The client's address (default 192.0.2.1)."`
	Country  string   `placeholder:"CODE" help:"The client's country, such as DE."`
	Context  []string `sep:"none" placeholder:"NAME=VALUE" help:"Set an entry of event.context, such as now."`
	Origin   []string `placeholder:"HOST" help:"An entry of event.origin_data, in place of the route's. Repeat it for more."`

	Hook           []string `enum:"request,response" placeholder:"HOOK" help:"request, response, or both with a comma (default: the action's; for a script, request, or response with --status or --response-header)."`
	Status         int      `placeholder:"CODE" help:"The origin's status, for the response hook (default 200)."`
	ResponseHeader []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the origin's response. Repeat it for more."`

	Action        string        `placeholder:"NAME" help:"Which of a tenant's actions to run, if it has several."`
	ActionVersion string        `placeholder:"NAME" help:"Which version to run (default: the one that the headers choose)."`
	KV            []string      `name:"kv" sep:"none" placeholder:"NAME=VALUE" help:"An entry of kv. NAME=@FILE reads a file."`
	Secret        []string      `env:"-" sep:"none" placeholder:"NAME=VALUE" help:"A secret. NAME=@FILE reads a file."`
	Timeout       time.Duration `env:"-" placeholder:"DURATION" help:"The processor time of a run (default: the action's, or 25ms)."`
	JSON          bool          `name:"json" help:"Print the result as JSON."`
}

// trialPatience is the wall time of a job. It is long, since a busy machine is not a script's fault.
const trialPatience = 20 * time.Second

func (c *actionTestCommand) Run(con *console) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	responseHeader, err := headerLines("--response-header", c.ResponseHeader)
	if err != nil {
		return err
	}
	t, err := c.load(con, request)
	if err != nil {
		return err
	}
	event, err := c.event(request, t.route)
	if err != nil {
		return err
	}
	onRequest, onResponse, err := c.hooks(t)
	if err != nil {
		return err
	}

	t.sandboxes = pool.New(pool.Options{Program: sandboxProgram})
	defer t.sandboxes.Close()
	if onRequest {
		event = t.run(event)
	}
	if onResponse && event != nil {
		t.run(responseTo(event, cmp.Or(c.Status, http.StatusOK), responseHeader))
	}
	t.report.Defences = append([]sandbox.Defence{}, t.sandboxes.Defences()...)
	if c.JSON {
		err = printPlainJSON(con, t.report, "  ")
	} else {
		t.report.print(con)
	}
	if err == nil && !t.report.OK {
		return errReported
	}
	return err
}

// hooks returns those at which the script is to run.
func (c *actionTestCommand) hooks(t *trial) (request, response bool, err error) {
	described := c.Status != 0 || len(c.ResponseHeader) > 0
	switch request, response = t.onRequest, t.onResponse; {
	case len(c.Hook) > 0:
		request, response = slices.Contains(c.Hook, "request"), slices.Contains(c.Hook, "response")
	case described && t.report.Tenant == "":
		request, response = false, true
	}
	if described && !response {
		err = errors.New("--status and --response-header are for the response hook, which would not run; add --hook response")
	} else if c.Status != 0 && c.Status != http.StatusSwitchingProtocols && (c.Status < 200 || c.Status > 599) {
		err = errors.New("--status is not that of a response; use 200 to 599")
	}
	return request, response, err
}

// responseTo returns the event of the response hook: for the script's own answer, or the origin's.
func responseTo(e *sandbox.Event, status int, header []sandbox.Pair) *sandbox.Event {
	if contract.Answers(e) {
		status, header = e.Status, nil
	}
	return contract.AtResponse(e, status, header)
}

// trial is one version of an action, and what has come of running it.
type trial struct {
	program               *sandbox.Program
	onRequest, onResponse bool
	route                 string
	// locate places a failure in the file that holds the script.
	locate    func(*sandbox.Failure) finding
	sandboxes *pool.Pool
	report    trialReport
}

// run records one run, and returns the event as it then stands, or nil if the trial is over.
func (t *trial) run(given *sandbox.Event) *sandbox.Event {
	job := sandbox.Job{Program: t.program, Event: given, Deadline: time.Now().Add(trialPatience)}
	outcome := t.sandboxes.Run(job)
	event, failure := outcome.Event, outcome.Failure
	if failure == nil {
		event, failure = contract.Judge(given, event)
	}
	run := t.describe(given, event, failure, &outcome.Result)
	if t.report.OK = failure == nil; t.report.OK {
		// A sandbox's first run also pays for the pages that it touches, which later ones do not.
		if again := t.sandboxes.Run(job); again.Failure == nil {
			run.WarmSeconds = again.Spent.Seconds()
		}
	}
	if t.report.Runs = append(t.report.Runs, run); run.Outcome == trialRefused {
		return nil
	}
	return event
}
