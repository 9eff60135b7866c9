package board

import (
	"sync/atomic"
	"time"
)

// Load is what a worker says of its own work. The counts only grow, and a successor
// carries them on. All is current to within a beat.
type Load struct {
	// Requests counts those begun, with those relayed or refused and the streams that
	// a client reset. Handshakes counts those begun.
	Requests, Handshakes atomic.Uint64
	// Transfers counts the reads and writes of sockets, and Bytes what they moved.
	Transfers, Bytes atomic.Uint64
	// Blocked counts what crash signatures have refused.
	Blocked atomic.Uint64
	// Accounted is the most memory, in bytes, that its tenants, connections and
	// requests explain, with the garbage that goes with them.
	Accounted atomic.Int64
	// MemoryLimit is, in a cell with one tenant, that tenant's limit in bytes, if it has one.
	MemoryLimit atomic.Int64
	Callers     Callers
}

// Advice is what other processes say of a worker.
type Advice struct {
	// Examine is moved by the supervisor to ask for a new Usage.
	Examine atomic.Uint32
	// Threads is, for a cell, how many threads are to run Go code. Zero is one.
	Threads atomic.Uint32
	// TroubledUntil is the Time up to which connections are better off on another seat.
	TroubledUntil atomic.Int64
	// DueAt is, for a cell that is wanted and has no process, the Time of its next start.
	DueAt atomic.Int64
	// Ignored is the Time at which the worker last let an ingress's offer run out.
	Ignored atomic.Int64
}

// ExamineFor is how long a worker watches itself for one Usage.
const ExamineFor = 250 * time.Millisecond

// Usage is whose work a worker did in one examination.
type Usage struct {
	PID int
	// Number is the value of Advice.Examine that it answers.
	Number uint32
	// Span is how long it lasted, and CPU the process's time in it, whoever's.
	Span, CPU time.Duration
	// Active counts the tenants that had work, and Tenants has the heaviest few by
	// CPU and by memory.
	Active  int
	Tenants []TenantUsage
}

// TenantUsage is one tenant's part of a Usage.
type TenantUsage struct {
	Tenant string
	// CPU includes HandshakeCPU, and the goroutines that its work started.
	CPU, HandshakeCPU    time.Duration
	Requests, Handshakes int
	// Grew is how many bytes the process's resident memory grew by during its work or
	// just after. Growth during several tenants' work is divided among them.
	Grew int64
}
