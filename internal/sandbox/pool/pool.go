// Package pool keeps a process's sandboxes, and runs jobs in them.
//
// A sandbox starts blank, and belongs to the first owner that it serves until it ends.
// Its caller's goroutine speaks to it, one job at a time, and believes the kernel about
// its time and its death. A job whose script brings a sandbox down has failed. A job whose
// sandbox is lost in any other way is tried again, here or on the fallback.
package pool

import (
	"cmp"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Limits of a pool.
const (
	// DefaultSize is the most sandboxes that have an owner, unless Options say otherwise.
	DefaultSize = 128
	// DefaultIdle is how long an owner's sandbox outlasts its last job.
	DefaultIdle = time.Minute
	// MaxQueue counts the jobs of one owner that may wait.
	MaxQueue = 1024
)

// Options are what a Pool is made of. The zero Options serve a command.
type Options struct {
	// Program is the binary to run with sandbox.Arguments. Default: this process's own.
	Program string
	// Fallback, unless nil, gets the jobs for which the sandboxes here are down. Where it
	// answers Unavailable or Busy, the job waits for one here after all.
	Fallback sandbox.Runner
	// Size and Idle, unless zero, replace DefaultSize and DefaultIdle.
	Size int
	Idle time.Duration
	// StayWarm has the first job call Warm.
	StayWarm bool
	// Nice is how many steps of priority the sandboxes are below this process.
	Nice int
	// Observer may be nil.
	Observer Observer
}

// Pool is a sandbox.Runner. It starts no process until it is used.
type Pool struct {
	options Options
	// alive counts the processes that are being started or have yet to be reaped.
	alive sync.WaitGroup
	forks forker

	mu     sync.Mutex
	owners map[sandbox.Owner]*owner
	// all has the processes that have not been ended. owned counts those with an owner.
	all   map[*process]struct{}
	owned int
	supplies
	sweeping     bool
	warm, closed bool
	defences     []sandbox.Defence
}

// New returns an empty pool.
func New(options Options) *Pool {
	options.Size, options.Idle = cmp.Or(options.Size, DefaultSize), cmp.Or(options.Idle, DefaultIdle)
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	return &Pool{options: options, owners: map[sandbox.Owner]*owner{}, all: map[*process]struct{}{}}
}

// Warm has the pool keep a sandbox ready for an owner that it has not met. It does not wait.
func (p *Pool) Warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warm = true
	p.supply(time.Now())
}

// Dismiss ends an owner's sandboxes, once their jobs are done.
func (p *Pool) Dismiss(name sandbox.Owner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.owners[name]
	if o == nil {
		return
	}
	for o.dismissed = true; len(o.idle) > 0; {
		p.end(o.idle[0], Retired)
	}
	if o.vacant() {
		delete(p.owners, name)
	}
	p.supply(time.Now())
}

// Defences returns what the latest sandbox to start has reported.
func (p *Pool) Defences() []sandbox.Defence {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.defences
}

// Close ends every sandbox, and returns when they are gone. Jobs are then Unavailable.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for s := range p.all {
		p.end(s, Retired)
	}
	for _, o := range p.owners {
		o.turnAway(func(*waiter) bool { return true })
	}
	clear(p.owners)
	p.mu.Unlock()
	p.alive.Wait()
	p.forks.stop()
}
