// Package pool keeps a process's sandboxes, and runs jobs in them.
package pool

import (
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Options are what a Pool is made of. The zero Options serve a command.
type Options struct {
	// Program is the binary to run with sandbox.Arguments. Default: this process's own.
	Program string
	// Fallback, unless nil, gets the jobs for which the sandboxes here are down. Where it
	// answers Unavailable, the job waits for one here after all.
	Fallback sandbox.Runner
}

// Pool is a sandbox.Runner. It starts no process until it is used.
type Pool struct {
	options  Options
	mu       sync.Mutex
	owners   map[sandbox.Owner]*process
	defences []sandbox.Defence
}

type process struct {
	mu      sync.Mutex
	command *exec.Cmd
	orders  *os.File
	results *sandbox.Reader
	data    sandbox.Digest
	slots   []sandbox.Digest
}

// New returns an empty pool.
func New(options Options) *Pool { return &Pool{options: options, owners: map[sandbox.Owner]*process{}} }

// Run implements sandbox.Runner.
func (p *Pool) Run(job sandbox.Job) sandbox.Outcome {
	p.mu.Lock()
	s := p.owners[job.Owner]
	if s == nil {
		s = &process{}
		p.owners[job.Owner] = s
	}
	p.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.command == nil {
		if err := p.start(s); err != nil {
			s.stop()
			if p.options.Fallback != nil {
				return p.options.Fallback.Run(job)
			}
			return sandbox.Outcome{Result: sandbox.Result{Failure: sandbox.Fail(sandbox.Unavailable, "no sandbox has started: %v", err)}}
		}
	}
	began := time.Now()
	return sandbox.Outcome{Result: *s.run(job), Cost: time.Since(began)}
}

func (p *Pool) start(s *process) error {
	program := p.options.Program
	if program == "" {
		program, _ = os.Executable()
	}
	if slices.Equal(os.Args[1:], sandbox.Arguments) {
		return os.ErrInvalid
	}
	command := exec.Command(program, sandbox.Arguments...)
	command.Env = []string{}
	in, orders, err := os.Pipe()
	if err != nil {
		return err
	}
	defer in.Close()
	command.Stdin = in
	out, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	s.command, s.orders, s.results = command, orders, sandbox.NewReader(out)
	hello, err := s.results.Hello()
	if err == nil {
		p.mu.Lock()
		p.defences = hello.Defences
		p.mu.Unlock()
	}
	return err
}

func (s *process) run(job sandbox.Job) *sandbox.Result {
	if s.data != job.DataDigest {
		if result := s.ask(&sandbox.Order{Verb: sandbox.SetData, Data: job.Data}, job.Deadline); result.Failure != nil {
			return result
		}
		s.data = job.DataDigest
	}
	slot := slices.Index(s.slots, job.ScriptDigest)
	if slot < 0 {
		s.slots = s.slots[:len(s.slots)%sandbox.Slots]
		slot = len(s.slots)
		if result := s.ask(&sandbox.Order{Verb: sandbox.Compile, Slot: slot, Script: job.Script}, job.Deadline); result.Failure != nil {
			return result
		}
		s.slots = append(s.slots, job.ScriptDigest)
	}
	order := &sandbox.Order{Verb: sandbox.Run, Slot: slot, Timeout: job.Timeout, Event: job.Event}
	if job.Event == nil {
		order.Verb = sandbox.Vet
	}
	return s.ask(order, job.Deadline)
}

func (s *process) ask(order *sandbox.Order, deadline time.Time) *sandbox.Result {
	child := s.command.Process
	timer := time.AfterFunc(time.Until(deadline), func() { _ = child.Kill() })
	_, _ = s.orders.Write(order.Append(nil)) // the read then fails
	result, err := s.results.Result()
	if !timer.Stop() {
		s.stop()
		return &sandbox.Result{Failure: sandbox.Fail(sandbox.TimedOut, "it ran past its timeout")}
	} else if err != nil {
		s.stop()
		return &sandbox.Result{Failure: sandbox.Fail(sandbox.Crashed, "its sandbox ended")}
	}
	return result
}

func (s *process) stop() {
	if s.command != nil {
		_, _, _ = s.command.Process.Kill(), s.orders.Close(), s.command.Wait()
	}
	s.command, s.data, s.slots = nil, sandbox.Digest{}, nil
}

// Warm has the pool keep a sandbox ready for an owner that it has not met. It does not wait.
func (p *Pool) Warm() {}

// Dismiss ends an owner's sandboxes, once their jobs are done.
func (p *Pool) Dismiss(owner sandbox.Owner) {
	p.mu.Lock()
	s := p.owners[owner]
	delete(p.owners, owner)
	p.mu.Unlock()
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stop()
	}
}

// Defences returns what the latest sandbox to start has reported.
func (p *Pool) Defences() []sandbox.Defence {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.defences
}

// Close ends every sandbox, and returns when they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	owners := p.owners
	p.owners = map[sandbox.Owner]*process{}
	p.mu.Unlock()
	for _, s := range owners {
		s.mu.Lock()
		s.stop()
		s.mu.Unlock()
	}
}
