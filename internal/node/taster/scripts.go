package taster

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/sandbox/vet"
)

// script is one version of an action, with as much of its tenant's data as any of the
// tenant's scripts can read.
type script struct {
	*sandbox.Program
	action, version       string
	onRequest, onResponse bool
}

func scriptsOf(img *image.Image) (scripts []script) {
	var action fb.Action
	var version fb.ActionVersion
	var data sandbox.Data
	for i, programs := range sandbox.ProgramsOf(&img.Tenant) {
		img.Actions(&action, i)
		for j, p := range programs {
			action.Versions(&version, j)
			scripts = append(scripts, script{p, string(action.Name()), string(version.Name()), action.OnRequest(), action.OnResponse()})
			kv, secrets := vet.Reads(p.Script.Source)
			if kv {
				data.KV = p.Data.KV
			}
			if secrets {
				data.Secrets = p.Data.Secrets
			}
		}
	}
	digest := data.Digest()
	for _, s := range scripts {
		s.Data, s.DataDigest = &data, digest
	}
	return scripts
}

// digestOf covers all that the verdict on a tenant's scripts depends on, and not who the tenant is.
func digestOf(scripts []script) sandbox.Digest {
	hash := sha256.New()
	for _, s := range scripts {
		_, _ = fmt.Fprintf(hash, "%s%s%q %d %t %t\n", s.ScriptDigest[:], s.DataDigest[:], s.version, s.Timeout, s.onRequest, s.onResponse)
	}
	return sandbox.Digest(hash.Sum(nil))
}

// try vets the script, and calls its handler at each of its hooks. A handler may well fail
// for a request that is made up, so only a crash counts against it, and only twice running.
func (s script) try(runner sandbox.Runner) *sandbox.Failure {
	if failure := vet.Script(runner, *s.Program); failure != nil {
		return failure
	}
	brief := *s.Program
	brief.Timeout = min(brief.Timeout, sandbox.DefaultTimeout)
	for _, event := range s.events() {
		failure := vet.Run(runner, &brief, event)
		if crashed(failure) {
			failure = vet.Run(runner, &brief, event)
		}
		if crashed(failure) {
			return failure
		}
	}
	return nil
}

func crashed(f *sandbox.Failure) bool { return f != nil && f.Cause == sandbox.Crashed }

func (s script) events() (events []*sandbox.Event) {
	request := (&contract.Request{
		Method: http.MethodGet, URL: &url.URL{Scheme: "https", Host: "taster.invalid", Path: "/taste", RawQuery: "q=1"},
		Header:  []sandbox.Pair{{Name: "User-Agent", Value: "Bulkhead Taster"}},
		Origins: []sandbox.Origin{{Name: "origin.invalid", Weight: 1, Priority: 1}}, Action: s.action, Version: s.version,
	}).Event()
	if s.onRequest {
		events = append(events, request)
	}
	if s.onResponse {
		events = append(events, contract.AtResponse(request, http.StatusOK, []sandbox.Pair{{Name: "Content-Type", Value: "text/html"}}))
	}
	return events
}

// refusal returns the verdict for a failure of try.
func (s script) refusal(f *sandbox.Failure) error {
	place := fmt.Sprintf("action %q, version %q", s.action, s.version)
	if f.Line > 0 {
		place += fmt.Sprintf(", line %d", f.Line)
	}
	return stopped(place + ": " + vet.Explain(f))
}

// idle stands for the sandboxes in a tasting's requests. Every handler returns its event
// as it came, so that each request reaches the phases that follow.
type idle struct{}

// Run implements sandbox.Runner.
func (idle) Run(job sandbox.Job) sandbox.Outcome {
	// The trip through a message makes the copy that a runner owes its caller.
	sent := (&sandbox.Result{Event: job.Event}).Append(nil)
	result, err := sandbox.NewReader(bytes.NewReader(sent)).Result()
	if err != nil {
		result = &sandbox.Result{Failure: sandbox.Fail(sandbox.BadResult, "%v", err)}
	}
	return sandbox.Outcome{Result: *result}
}
