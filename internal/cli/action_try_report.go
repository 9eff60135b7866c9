package cli

import (
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// trialReport is what `action test` shows. Secrets are masked in all of it.
type trialReport struct {
	OK   bool   `json:"ok"`
	File string `json:"file"`
	// Tenant, Action and Version are empty for a script by itself.
	Tenant         string            `json:"tenant,omitempty"`
	Action         string            `json:"action,omitempty"`
	Version        string            `json:"version,omitempty"`
	Method         string            `json:"method"`
	URL            string            `json:"url"`
	TimeoutSeconds float64           `json:"timeout_seconds"`
	Runs           []trialRun        `json:"runs"`
	Defences       []sandbox.Defence `json:"defences"`
}

// What a run comes to.
const (
	trialContinues = "continues"
	trialAnswers   = "answers"
	trialFailed    = "failed"
	// trialRefused is a sound run that leaves a request which the edge does not send on.
	trialRefused = "refused"
)

type trialRun struct {
	Hook    string `json:"hook"`
	Outcome string `json:"outcome"`
	// A run has an Event or a Failure.
	Event       *trialEvent   `json:"event,omitempty"`
	Failure     *trialFailure `json:"failure,omitempty"`
	Logs        []trialLog    `json:"logs"`
	Seconds     float64       `json:"seconds"`
	WarmSeconds float64       `json:"warm_seconds,omitempty"`

	given *trialEvent
}

type trialFailure struct {
	Cause string `json:"cause"`
	finding
}

type trialLog struct {
	Level string `json:"level"`
	Text  string `json:"text"`
}

// trialEvent has the parts of an event that a script can change, as the script names them.
type trialEvent struct {
	Request struct {
		Method  string            `json:"method"`
		URI     string            `json:"uri"`
		Query   string            `json:"query_string"`
		Headers map[string]string `json:"headers"`
	} `json:"request"`
	Response struct {
		Status  int               `json:"response_code"`
		Headers map[string]string `json:"headers"`
		Cookies []string          `json:"set_cookie_headers"`
		// A body that is not UTF-8 is in Base64 instead.
		Body   *string `json:"body,omitempty"`
		Base64 string  `json:"body_base64,omitempty"`
	} `json:"response"`
	Origin struct {
		ID   int    `json:"id"`
		Name string `json:"name,omitempty"`
	} `json:"origin"`
}

func (t *trial) mask(text string) string { return contract.Mask(text, t.program.Data.Secrets) }

// describe takes the event that Judge has passed, or else the failure.
func (t *trial) describe(given, judged *sandbox.Event, failure *sandbox.Failure, result *sandbox.Result) trialRun {
	run := trialRun{Hook: given.Hook.String(), Outcome: trialContinues, Logs: []trialLog{}, Seconds: result.Spent.Seconds(), given: t.show(given)}
	for _, line := range result.Logs {
		run.Logs = append(run.Logs, trialLog{line.Level.String(), t.mask(line.Text)})
	}
	if failure != nil {
		run.Outcome, run.Failure = trialFailed, &trialFailure{failure.Cause.String(), t.locate(failure)}
		run.Failure.Message = t.mask(run.Failure.Message)
		return run
	}
	var path route.Path
	path.Parse([]byte(judged.URI))
	switch run.Event = t.show(judged); {
	case given.Hook == sandbox.ResponseHook:
	case contract.Answers(judged):
		run.Outcome = trialAnswers
	case judged.URI != given.URI && path.HasDots():
		run.Outcome = trialRefused
	}
	return run
}

func (t *trial) show(e *sandbox.Event) *trialEvent {
	var shown trialEvent
	request, response := &shown.Request, &shown.Response
	request.Method, request.URI, request.Query, request.Headers = t.mask(e.Method), t.mask(e.URI), t.mask(e.Query), t.showFields(e.Headers)
	response.Status, response.Headers, response.Cookies = e.Status, t.showFields(e.ResponseHeaders), []string{}
	for _, cookie := range e.Cookies {
		response.Cookies = append(response.Cookies, t.mask(cookie))
	}
	if body := t.mask(e.Body); !utf8.ValidString(body) {
		response.Base64 = base64.StdEncoding.EncodeToString([]byte(body))
	} else if e.HasBody {
		response.Body = &body
	}
	shown.Origin.ID = e.Origin
	if at := slices.IndexFunc(e.Origins, func(o sandbox.Origin) bool { return o.ID == e.Origin }); at >= 0 {
		shown.Origin.Name = e.Origins[at].Name
	}
	return &shown
}

func (t *trial) showFields(fields []sandbox.Pair) map[string]string {
	shown := make(map[string]string, len(fields))
	for _, field := range fields {
		shown[t.mask(field.Name)] = t.mask(field.Value)
	}
	return shown
}
