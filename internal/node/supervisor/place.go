package supervisor

import (
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/guard"
)

const (
	firstBackOff = 50 * time.Millisecond
	// A place on the serving path is never left empty for long, nor is one whose process can start.
	servingBackOff = 2 * time.Second
	longestBackOff = 30 * time.Second
	// settledAfter is how long a process must last for earlier failures to be forgotten.
	settledAfter = 2 * time.Second
)

// place is one position in the process tree, and the policy for refilling it.
type place struct {
	node.Service
	shown *board.Process

	// binary is what its process runs, or its next will.
	binary *binary
	// succeeding says that its next process takes over from one that still serves.
	succeeding bool

	pid     int // zero while the place is empty
	started time.Time
	due     time.Time
	backOff time.Duration

	// plan is the guard's for a cell, and held the one that its process is under.
	plan, held guard.Cell
}

func newPlace(service node.Service, shown *board.Process) *place {
	return &place{Service: service, shown: shown}
}

func seated(role node.Role) bool { return role == node.Worker || role == node.Cell }

// carries reports whether a role has one process at most, which carries others' connections.
func carries(role node.Role) bool { return role == node.Link || role == node.Hub }

func (p *place) serves() bool { return seated(p.Role) || p.Role == node.Ingress || carries(p.Role) }

// essential reports whether the node is not whole without the place.
func (p *place) essential() bool { return p.Role == node.Worker || p.Role == node.Ingress }

func (p *place) String() string {
	if p.serves() && !carries(p.Role) {
		return fmt.Sprintf("%s %d", p.Role, p.Index)
	}
	return "the " + string(p.Role) + " process"
}

// ran reports whether its process has got as far as running.
func (p *place) ran() bool {
	if p.serves() {
		return p.shown.Ran(p.pid)
	}
	return p.shown.State() != board.Starting
}

func (p *place) running() bool { return p.pid != 0 && p.ran() && p.shown.State() == board.Running }

func (p *place) filled(pid int) {
	if !p.started.IsZero() {
		p.shown.Restarts.Add(1)
	}
	p.pid, p.started = pid, time.Now()
	p.shown.PID.Store(int32(pid))
	p.shown.Alive.Store(0)
}

func (p *place) vacate() {
	p.pid = 0
	p.shown.PID.Store(0)
	p.shown.SetState(board.Down)
}

// ended decides when to try again. A serving process that had got as far as running
// is replaced at once, however often: whatever ended it, its other tenants are waiting.
func (p *place) ended(ran bool) {
	p.vacate()
	if ran && (p.serves() || time.Since(p.started) > settledAfter) {
		p.backOff, p.due = 0, time.Time{}
		return
	}
	p.due = time.Now().Add(p.backOff)
	if p.backOff = min(max(2*p.backOff, firstBackOff), longestBackOff); p.serves() || ran {
		p.backOff = min(p.backOff, servingBackOff)
	}
}

// killed follows ended for a process that was killed outright. That says nothing of
// how its successor will fare, so the pause does not grow.
func (p *place) killed() { p.backOff = min(p.backOff, firstBackOff) }
