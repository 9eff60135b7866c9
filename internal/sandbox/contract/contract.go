// Package contract is what a script is told and what it may do, apart from any protocol:
// the edge and `bulkhead action test` hold a script to the same rules.
//
// An event that is built here, or that Judge has passed, is in normal form: its text is
// UTF-8, its target ASCII, and its headers have lower-case names, each once. Such an event
// can be given to the next script, and what differs from the first can be put on the wire.
package contract

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Limits of one run. What it leaves alone does not count, so that a client cannot make it
// fail by the size of a request.
const (
	// MaxWritten and MaxWrittenFields are for the headers that it adds or changes in one head.
	MaxWritten       = 64 << 10
	MaxWrittenFields = 256
	// MaxGrowth is for what it adds to the path and query.
	MaxGrowth = 32 << 10

	maxName, maxMethod = 256, 32
)

// Judge holds what a script returned to the event that it was given, and trusts none of
// it. It returns the event as it now stands, or why the run has failed. It changes neither
// argument, and its result shares their text.
func Judge(given, returned *sandbox.Event) (*sandbox.Event, *sandbox.Failure) {
	if returned == nil {
		return nil, refuse("the handler must return the event")
	}
	e := *given
	// Once there is a response, the request has gone.
	if given.Hook == sandbox.RequestHook {
		if failure := judgeRequest(&e, returned); failure != nil {
			return nil, failure
		}
	}
	if failure := judgeResponse(&e, returned); failure != nil {
		return nil, failure
	}
	return &e, nil
}

// Answers reports whether an event that Judge has passed at the request hook ends the request.
func Answers(e *sandbox.Event) bool { return e.Status != 0 && (e.Status != 200 || e.HasBody) }

// refuse's messages name a field and never quote its value, which may be a credential.
func refuse(format string, args ...any) *sandbox.Failure {
	return sandbox.Fail(sandbox.BadResult, format, args...)
}

func judgeRequest(e, returned *sandbox.Event) (failure *sandbox.Failure) {
	if failure = judgeTarget(e, returned); failure != nil {
		return failure
	}
	if failure = judgeMethod(e, returned.Method); failure != nil {
		return failure
	}
	id := returned.Origin
	if id != sandbox.NoOrigin && !slices.ContainsFunc(e.Origins, func(o sandbox.Origin) bool { return o.ID == id }) {
		return refuse("origin.id is %d, which is not in origin_data; use an id from there, or -1", id)
	}
	e.Origin = id
	e.Headers, failure = judgeRequestHeaders(e.Headers, returned.Headers)
	return failure
}

func judgeTarget(e, returned *sandbox.Event) *sandbox.Failure {
	before := len(e.URI) + len(e.Query)
	if uri := returned.URI; uri != e.URI {
		switch {
		case !strings.HasPrefix(uri, "/"):
			return refuse("request.uri must be a path that starts with a slash")
		case strings.ContainsAny(uri, "?#"):
			return refuse("request.uri holds a ? or a #; put the query in request.query_string")
		case hasControl(uri, false):
			return refuse("request.uri holds a line break or another control character")
		}
		e.URI = escape(uri)
	}
	if query := returned.Query; query != e.Query {
		switch {
		case strings.Contains(query, "#"):
			return refuse("request.query_string holds a #; write it as %%23")
		case hasControl(query, false):
			return refuse("request.query_string holds a line break or another control character")
		case e.URI == "*":
			return refuse("request.query_string needs a path in request.uri")
		}
		// URL.search has a question mark in front. One that the client sent is part of its query.
		if !strings.HasPrefix(e.Query, "?") {
			query = strings.TrimPrefix(query, "?")
		}
		e.Query = escape(query)
	}
	if len(e.URI)+len(e.Query) > before+MaxGrowth {
		return refuse("request.uri and request.query_string have grown by over %d KiB", MaxGrowth>>10)
	}
	return nil
}

func judgeMethod(e *sandbox.Event, method string) *sandbox.Failure {
	if method == e.Method {
		return nil
	}
	if len(method) > maxMethod || !httpguts.ValidHeaderFieldName(method) {
		return refuse("request.method is not a method; use a word such as GET or POST")
	}
	switch method = strings.ToUpper(method); {
	case method == e.Method:
	case method == "CONNECT", method == "TRACE":
		return refuse("request.method cannot become %s", method)
	case method == "HEAD", e.Method == "HEAD":
		return refuse("request.method cannot change to or from HEAD, whose response has no body")
	case e.URI == "*":
		return refuse("request.method must stay OPTIONS while request.uri is *")
	}
	e.Method = method
	return nil
}

func judgeResponse(e, returned *sandbox.Event) (failure *sandbox.Failure) {
	given := *e
	if failure = judgeStatus(e, returned); failure != nil {
		return failure
	}
	if e.ResponseHeaders, e.Cookies, failure = judgeResponseHeaders(&given, returned); failure != nil {
		return failure
	}
	if e.HasBody && (!given.HasBody || e.Body != given.Body) {
		describeBody(e, given.ResponseHeaders)
	}
	return nil
}

// Bodiless reports whether a response with this status never has a body.
func Bodiless(status int) bool {
	return status < 200 || status == 204 || status == 205 || status == 304
}

func judgeStatus(e, returned *sandbox.Event) *sandbox.Failure {
	was, status := e.Status, returned.Status
	// A client chooses between a 200 and a 206 or 304, so what would do for the one may not fail for the others.
	lacksBody := status/100 == 2 && !Bodiless(status) && !returned.HasBody && !e.HasBody
	if was == 304 && status == was || (was == 304 || was == 206) && lacksBody {
		return nil
	}
	switch atResponse := e.Hook == sandbox.ResponseHook; {
	case len(returned.Body) > sandbox.MaxBody:
		return refuse("response.body is over %d KiB", sandbox.MaxBody>>10)
	case status == 0 && atResponse:
		return refuse("response.response_code is 0 at the response hook; leave it alone, or use 200 to 599")
	case status == 0 && returned.Body != "":
		return refuse("response.body is set while response.response_code is 0; set a status to answer with")
	case was == 101 && status != was:
		return refuse("response.response_code cannot change from 101, since the origin has switched protocols")
	case status != was && status != 0 && (status < 200 || status > 599):
		return refuse("response.response_code is %d; use 200 to 599", status)
	case Bodiless(status) && returned.Body != "" && returned.Body != e.Body:
		return refuse("response.body is set, but a response with status %d has none", status)
	}
	if e.Status = status; Bodiless(status) {
		e.Body, e.HasBody = "", false
	} else if returned.HasBody {
		e.Body, e.HasBody = returned.Body, true
	}
	return nil
}

// describeBody makes the head fit a script's body: what described the body before it
// goes, unless the script has written it.
func describeBody(e *sandbox.Event, before []sandbox.Pair) {
	if e.Hook == sandbox.ResponseHook {
		e.ResponseHeaders = slices.DeleteFunc(slices.Clone(e.ResponseHeaders), func(p sandbox.Pair) bool {
			return describesBody(p.Name) && slices.Contains(before, p)
		})
		if _, ranged := Lookup(e.ResponseHeaders, "content-range"); e.Status == 206 && !ranged {
			e.Status = 200
		}
	}
	if _, typed := Lookup(e.ResponseHeaders, "content-type"); typed || e.Body == "" {
		return
	}
	media := "text/plain; charset=utf-8"
	if !utf8.ValidString(e.Body) {
		media = "application/octet-stream"
	}
	e.ResponseHeaders = append(slices.Clip(e.ResponseHeaders), sandbox.Pair{Name: "content-type", Value: media})
}

func describesBody(name string) bool {
	switch name {
	case "content-length", "content-encoding", "content-range", "accept-ranges", "content-digest", "repr-digest", "digest", "content-md5",
		"etag", "last-modified", "trailer":
		return true
	}
	return false
}
