package guard

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Settings describe the node.
type Settings struct {
	Node string
	// Workers counts the shared seats, and Cells the seats after them that may be used.
	Workers, ShardSize, Cells int
	// Cores is how many the node may run on.
	Cores int
	// CellMemory caps a cell's resident memory, in bytes.
	CellMemory int64
	// Term is how long a first offender must behave to be released.
	Term time.Duration
	// Epoch is the wall-clock time at board.Time zero.
	Epoch time.Time
}

// Sample is a running seat at one moment. Its counts only grow while PID stays the same.
type Sample struct {
	Seat, PID int
	// Tenure is, for a cell, that of the plan which its process was started for.
	Tenure uint64
	// CPU is the process's time on a processor, and Waited its time in the queue for one.
	CPU, Waited time.Duration
	// Resident is its own memory in bytes: not files, and not the board.
	Resident int64
	// These are from its board.Load.
	Requests, Handshakes, Transfers, Bytes, Blocked uint64
	Accounted, MemoryLimit                          int64
	// Tenants is how many it has loaded.
	Tenants int64
	// Usage is set in the first sample after the worker has answered an Examine.
	Usage *board.Usage
}

// Ending is a process that has ended unasked, or that was killed for its trouble.
type Ending struct {
	// Seat is -1 for a process that has none, which Process then names: "ingress 0".
	Seat    int
	Process string
	PID     int
	Tenure  uint64
	// Kind is Crash, Hang, Killed, Frozen, or MemoryGrowth for a Decision's Kill or the kernel's.
	Kind wire.IncidentKind
	// How is a clause, such as "ended with status 2".
	How string
	// At is when its work stopped. For a hang, that is its last sign of life.
	At board.Time
	// Exit is the number of its board.Exit, if it has one.
	Exit uint64
	// Work is its board.Crumbs.Recent.
	Work []board.Work
}

// Witness answers what the guard asks only in an investigation.
type Witness interface {
	// Active returns the tenants that have finished requests in a process since a time,
	// each with the time of its last. The process may have ended.
	Active(pid int, since board.Time) map[string]board.Time
	// CountTenants counts the node's tenants, up to limit.
	CountTenants(limit int) int
}

// Purpose is what a cell is for, which sets its priority.
type Purpose uint8

// The purposes.
const (
	// Unused is a seat that is to have no process.
	Unused Purpose = iota
	// Trial holds suspects, at the priority of a shared worker.
	Trial
	// Growth serves a big tenant, a little below that.
	Growth
	// Custody holds culprits, at the lowest priority.
	Custody
)

// Cell is the plan for one cell's seat.
type Cell struct {
	// Purpose only ever moves to a lower priority within one Tenure.
	Purpose Purpose
	// Tenure changes where the seat needs a fresh process. The old one drains.
	Tenure uint64
	// Threads is how many run Go code.
	Threads int
	// NotBefore is the back-off: no process starts earlier.
	NotBefore board.Time
}

// Decision is what the supervisor is to do. A nil field has not changed since the last.
type Decision struct {
	// Rulings go on the board before any process starts, and Cells are then by cell.
	Rulings wire.Rulings
	Cells   []Cell
	// Incidents are the latest, newest first. News are those of them that have changed.
	Incidents, News []wire.Incident
	// Testimony is for the site's other guards, as JSON.
	Testimony *Testimony
	// Memory is what New needs to carry on after a restart, as JSON.
	Memory *Memory

	// These seats are to be examined; to count as troubled for TroubledFor more; to
	// pass to a new process while the old drains; and to be killed for their memory.
	Examine, Troubled, Renew, Kill []int
	// Explained are exits that a tenant's requests account for, so no release is to be
	// blamed for them by their timing.
	Explained []uint64
}

const (
	// Tick is how often Observe is to be called.
	Tick = 100 * time.Millisecond
	// TroubledFor is how long one word of trouble lasts.
	TroubledFor = 5 * Tick
)
