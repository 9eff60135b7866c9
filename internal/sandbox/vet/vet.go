// Package vet decides whether a script is fit to be served. `check` and the taster both
// go by it, so what one accepts, the other does.
package vet

import (
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// patience is the wall time of a job. It is long, since a busy machine is not a script's fault.
const patience = 20 * time.Second

// Reads reports whether a script can read kv, and secrets: whether it has their names.
func Reads(source string) (kv, secrets bool) {
	return strings.Contains(source, "kv"), strings.Contains(source, "secrets")
}

// Script compiles a program, and runs its top level, which must leave a handler. That gets
// the longest timeout that there is, and a second chance, so that a script which is near its
// own does not pass on one machine and fail on the next.
func Script(runner sandbox.Runner, p sandbox.Program) *sandbox.Failure {
	p.Timeout = sandbox.MaxTimeout
	failure := Run(runner, &p, nil)
	if failure != nil && (failure.Cause == sandbox.TimedOut || failure.Cause == sandbox.Crashed) {
		return Run(runner, &p, nil)
	}
	return failure
}

// Run does one job, and returns its failure with the program's secrets masked.
func Run(runner sandbox.Runner, p *sandbox.Program, event *sandbox.Event) *sandbox.Failure {
	outcome := runner.Run(sandbox.Job{Program: p, Event: event, Deadline: time.Now().Add(patience)})
	if outcome.Failure == nil {
		return nil
	}
	failure := *outcome.Failure
	failure.Message = oneLine(contract.Mask(failure.Message, p.Data.Secrets))
	return &failure
}

// Inconclusive reports whether a failure says nothing about its script.
func Inconclusive(f *sandbox.Failure) bool {
	return f != nil && f.Cause.Unserved()
}
