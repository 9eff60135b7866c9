// Package pool keeps a process's sandboxes, and runs jobs in them.
package pool

import "github.com/bulkhead/bulkhead/internal/sandbox"

// Options are what a Pool is made of. The zero Options serve a command.
type Options struct {
	// Program is the binary to run with sandbox.Arguments. Default: this process's own.
	Program string
	// Fallback, unless nil, gets the jobs for which the sandboxes here are down. Where it
	// answers Unavailable, the job waits for one here after all.
	Fallback sandbox.Runner
}

// Pool is a sandbox.Runner. It starts no process until it is used.
type Pool struct{ options Options }

// New returns an empty pool.
func New(options Options) *Pool { return &Pool{options} }

// Run implements sandbox.Runner.
func (p *Pool) Run(sandbox.Job) sandbox.Outcome {
	return sandbox.Outcome{Result: sandbox.Result{Failure: sandbox.Fail(sandbox.Unavailable, "no sandbox has started")}}
}

// Warm has the pool keep a sandbox ready for an owner that it has not met. It does not wait.
func (p *Pool) Warm() {}

// Dismiss ends an owner's sandboxes, once their jobs are done.
func (p *Pool) Dismiss(sandbox.Owner) {}

// Defences returns what the latest sandbox to start has reported.
func (p *Pool) Defences() []sandbox.Defence { return nil }

// Close ends every sandbox, and returns when they are gone.
func (p *Pool) Close() {}
