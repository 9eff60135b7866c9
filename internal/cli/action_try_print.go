package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// maxShownBody bounds a body on the terminal.
const maxShownBody = 2 << 10

// print writes a failure last, in the form that editors follow.
func (r *trialReport) print(con *console) {
	s := sheet{con}
	if r.Tenant != "" {
		s.line("Action", "%s of tenant %s, version %s", r.Action, r.Tenant, r.Version)
	}
	s.line("Request", "%s %s", r.Method, r.URL)
	for _, run := range r.Runs {
		if run.Hook == "response" {
			s.line("Response", "%s", statusLine(run.given.Response.Status))
		}
		for _, line := range run.Logs {
			s.text("Log", line.Level+": "+line.Text)
		}
		s.outcome(&run)
		s.spent(&run, r.TimeoutSeconds)
	}
	s.defences(r.Defences)
	if failure := r.Runs[len(r.Runs)-1].Failure; failure != nil {
		con.warnf("%s: %s", failure.place(), failure.Message)
	}
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}

// text prints each line of a text by itself, with the label before the first.
func (s sheet) text(label, text string) {
	s.list(label, strings.Split(strings.TrimSuffix(text, "\n"), "\n"))
}

func (s sheet) outcome(run *trialRun) {
	was, is := run.given, run.Event
	switch {
	case run.Failure != nil:
		s.line("Result", "failed (%s), which changes nothing", run.Failure.Cause)
		return
	case run.Outcome == trialRefused:
		s.line("Result", "the edge answers 400, since the new path has a . or .. segment: %s", is.Request.URI)
	case run.Outcome == trialAnswers:
		s.line("Result", "answers %s", statusLine(is.Response.Status))
		s.list("Headers", responseChanges(was, is))
	case run.Hook == "response":
		changes := responseChanges(was, is)
		if is.Response.Status != was.Response.Status {
			changes = slices.Insert(changes, 0, "status "+statusLine(is.Response.Status))
		}
		s.changes("the response goes to the client", changes, is.Response.Body != nil || is.Response.Base64 != "")
	default:
		s.changes("the request goes on", requestChanges(was, is), false)
		if is.Origin.ID != sandbox.NoOrigin {
			s.line("Origin", "%s (id %d)", is.Origin.Name, is.Origin.ID)
		}
		s.list("On response", responseChanges(was, is))
	}
	switch body := is.Response.Body; {
	case is.Response.Base64 != "":
		s.line("Body", "not text; --json has it in base64")
	case body != nil && len(*body) > maxShownBody:
		s.text("Body", fmt.Sprintf("%s\n(%d bytes in all, which --json has)", sandbox.Cut(*body, maxShownBody), len(*body)))
	case body != nil && *body == "":
		s.line("Body", "(empty)")
	case body != nil:
		s.text("Body", *body)
	}
}

func (s sheet) changes(result string, changes []string, newBody bool) {
	if len(changes) == 0 && !newBody {
		result += " unchanged"
	}
	s.line("Result", "%s", result)
	s.list("Changes", changes)
}

func (s sheet) list(label string, lines []string) {
	for _, line := range lines {
		s.line(label, "%s", line)
		label = ""
	}
}

func requestChanges(was, is *trialEvent) (changes []string) {
	if a, b := was.Request, is.Request; a.Method != b.Method || a.URI != b.URI || a.Query != b.Query {
		changes = append(changes, b.Method+" "+strings.TrimSuffix(b.URI+"?"+b.Query, "?"))
	}
	return append(changes, fieldChanges(was.Request.Headers, is.Request.Headers)...)
}

func responseChanges(was, is *trialEvent) []string {
	changes := fieldChanges(was.Response.Headers, is.Response.Headers)
	for _, cookie := range was.Response.Cookies {
		if !slices.Contains(is.Response.Cookies, cookie) {
			changes = append(changes, "- set-cookie: "+cookie)
		}
	}
	for _, cookie := range is.Response.Cookies {
		if !slices.Contains(was.Response.Cookies, cookie) {
			changes = append(changes, "+ set-cookie: "+cookie)
		}
	}
	return changes
}

// fieldChanges lists, as a diff does, the headers that have gone and those that have come.
func fieldChanges(was, is map[string]string) (changes []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, had := was[name]
		after, has := is[name]
		if had && (!has || before != after) {
			changes = append(changes, "- "+name+": "+before)
		}
		if has && (!had || before != after) {
			changes = append(changes, "+ "+name+": "+after)
		}
	}
	return changes
}

func (s sheet) spent(run *trialRun, timeout float64) {
	const ms = 1000
	switch {
	case run.WarmSeconds > 0:
		s.line("Time", "%.3f ms, and %.3f ms when run again; it may take %g ms", run.Seconds*ms, run.WarmSeconds*ms, timeout*ms)
	case run.Seconds > 0:
		s.line("Time", "%.3f ms; it may take %g ms", run.Seconds*ms, timeout*ms)
	}
}

func (s sheet) defences(defences []sandbox.Defence) {
	var held, missing []string
	for _, d := range defences {
		if d.InForce {
			held = append(held, d.Name)
		} else {
			missing = append(missing, fmt.Sprintf("%s: %s", d.Name, d.Detail))
		}
	}
	if slices.Contains(held, "seccomp") {
		s.line("Sandbox", "confined by %s", strings.Join(held, ", "))
		s.list("Not in force", missing)
	} else if len(defences) > 0 {
		s.line("Sandbox", "a separate process, but not confined, which needs Linux; run only scripts that you trust")
	}
}
