package board

import "sync/atomic"

// State is where a process is in its life.
type State uint32

// The states of a process.
const (
	Down State = iota
	Starting
	Running
	Draining
)

func (s State) String() string { return [...]string{"down", "starting", "running", "draining"}[s%4] }

// Process is one place in the process table. The supervisor writes it, but for
// the states Running and Draining, which the process announces.
type Process struct {
	PID      atomic.Int32
	Restarts atomic.Uint32
	state    atomic.Uint32
	_        uint32
}

// State returns the state of the process.
func (p *Process) State() State { return State(p.state.Load()) }

// SetState sets the state of the process.
func (p *Process) SetState(s State) { p.state.Store(uint32(s)) }

// Worker is what the worker with one index shows of itself. It outlives the
// process, whose successor carries on its counters.
type Worker struct {
	Process
	// Beat is the Time at which the worker last showed that it runs.
	Beat atomic.Int64
	// Connections is the number of clients' connections that it holds.
	Connections atomic.Int64
	// Tenants is the number of tenants that it has loaded.
	Tenants atomic.Int64

	Counters Counters
	Crumbs   Crumbs
	Errors   Errors
}
