package pool

import "github.com/bulkhead/bulkhead/internal/sandbox"

// Observer is told what a pool does. Its methods are called concurrently, and may not call
// the pool. Spawned, Changed and Ended come under the pool's lock, so they must not wait.
type Observer interface {
	// Spawned comes first for each process, and Ended last.
	Spawned(pid int)
	// Changed says that a process is ready and blank, that it has been given to a tenant,
	// or that its priority has been lowered.
	Changed(pid int, tenant string, lowered bool)
	Ended(pid int, why Ending)
	// Started has the defences of a process that has become ready.
	Started([]sandbox.Defence)
	// CannotStart says why sandboxes fail to start, once for each time that they come to.
	CannotStart(error)
	// Ran has the outcome of each job.
	Ran(sandbox.Outcome)
}

type unobserved struct{}

func (unobserved) Spawned(int)               {}
func (unobserved) Changed(int, string, bool) {}
func (unobserved) Ended(int, Ending)         {}
func (unobserved) Started([]sandbox.Defence) {}
func (unobserved) CannotStart(error)         {}
func (unobserved) Ran(sandbox.Outcome)       {}

// Ending is why a sandbox ended. Releases share counters by these numbers, so a new one goes last.
type Ending uint8

// The endings.
const (
	// Idle had no work, Evicted made room for another owner, and Retired was not wanted any more.
	Idle Ending = iota
	Evicted
	Retired
	// Killed and Frozen were ended or halted from outside.
	Killed
	Frozen
	// Stillborn never became ready, and Starved did not get the processor.
	Stillborn
	Starved
	// The rest are a script's doing. Forbidden made a system call that its filter does not
	// allow. Unruly broke the protocol, or worked with no order.
	Overran
	OutOfMemory
	Crashed
	Forbidden
	Unruly
	// Endings is one more than the last.
	Endings
)

var endings = [Endings]string{
	"idle", "evicted", "retired", "killed", "frozen", "stillborn", "starved",
	"overran", "out_of_memory", "crashed", "forbidden", "unruly",
}

// String returns the ending's name in metrics.
func (e Ending) String() string { return endings[e] }

// Planned reports whether the pool ended a sandbox that was well.
func (e Ending) Planned() bool { return e <= Retired }

func (e Ending) outside() bool { return e == Killed || e == Frozen }
func (e Ending) offence() bool { return e >= Overran }
