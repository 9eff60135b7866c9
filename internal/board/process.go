package board

import (
	"os"
	"sync/atomic"
)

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

var ownPID = int32(os.Getpid())

// Process is one place in the process table. The supervisor writes it, but for
// the states Running and Draining, which the process announces.
type Process struct {
	PID      atomic.Int32
	Restarts atomic.Uint32
	state    atomic.Uint32
	ran      atomic.Int32
	// Alive is the Time at which an ingress or the link last showed that it runs. A
	// release that does not show it leaves zero.
	Alive atomic.Int64
	// Kills counts the processes here that the supervisor has ended for their trouble.
	Kills atomic.Uint64
	// Ended is when a process here last ended unasked, in Unix milliseconds, and Cause says why.
	Ended atomic.Int64
	Cause atomic.Uint32
	_     [20]byte
}

// State returns the state of the process.
func (p *Process) State() State { return State(p.state.Load()) }

// SetState sets the state of the process. One that has been succeeded drains unseen.
func (p *Process) SetState(s State) {
	if s == Draining && p.Succeeded() {
		return
	}
	if p.state.Store(uint32(s)); s == Running {
		p.ran.Store(ownPID)
	}
}

// Succeeded reports whether the place has gone from the caller to another process.
func (p *Process) Succeeded() bool {
	pid := p.PID.Load()
	return pid != ownPID && pid != 0
}

// LastRan returns the process that last announced Running, or 0.
func (p *Process) LastRan() int { return int(p.ran.Load()) }

// Ran reports whether pid is the process that last announced Running. A place stays
// Running while it passes from one process to the next.
func (p *Process) Ran(pid int) bool { return p.LastRan() == pid }
