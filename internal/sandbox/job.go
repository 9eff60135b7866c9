package sandbox

import (
	"crypto/sha256"
	"time"
)

// Digest names a script or a tenant's data by its content.
type Digest [sha256.Size]byte

// Digest returns the script's.
func (s *Script) Digest() Digest { return sha256.Sum256(appendScript(nil, s)) }

// Digest returns the data's.
func (d *Data) Digest() Digest { return sha256.Sum256(appendData(nil, d)) }

// Owner is whose code a sandbox runs. A sandbox has one owner at most, for good.
type Owner struct {
	Tenant string
	// Life tells apart the tenants that have had this name.
	Life uint64
}

// Program is a script with its data. It never changes, and serves any number of jobs.
type Program struct {
	Owner                    Owner
	Script                   *Script
	Data                     *Data
	ScriptDigest, DataDigest Digest
	// Timeout is the processor time of one run.
	Timeout time.Duration
}

// Job is one run of a program, on this node or another. A run has no effect but its
// outcome, so it may be tried again.
type Job struct {
	*Program
	// Event is nil to vet the script, and not call its handler.
	Event *Event
	// Deadline is when the caller stops waiting, whatever for.
	Deadline time.Time
	// Wanted, unless nil, is asked when the job's turn comes. A job that is not is SwitchedOff.
	Wanted func() bool
}

// Patience is what a job may wait beyond its timeout: in a queue, for a process or a
// peer, and for the processor.
const Patience = 500 * time.Millisecond

// Outcome is what became of a job. It has an Event, a Failure or, after vetting, neither.
type Outcome struct {
	Result
	// Cost is what the job took of a sandbox by its caller's account, compiling included.
	Cost time.Duration
	// Node names the peer that ran it, if one did.
	Node string
}

// Runner carries out jobs. It is safe for concurrent use, returns by a job's deadline,
// and keeps no reference to its event.
type Runner interface {
	Run(Job) Outcome
}
