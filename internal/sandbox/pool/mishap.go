package pool

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// mishap is why a sandbox is of no further use.
type mishap struct {
	ending Ending
	what   string
	// failure is that of the job in hand. With none, the job is not to blame and is tried again.
	failure *sandbox.Failure
}

func (m *mishap) Error() string { return m.what }

var (
	errKilled   = &mishap{ending: Killed, what: "a sandbox was killed"}
	errStopped  = &mishap{ending: Frozen, what: "a sandbox was stopped"}
	errAsleep   = &mishap{ending: Frozen, what: "a sandbox stopped answering"}
	errRestless = &mishap{ending: Unruly, what: "a sandbox worked with no order"}
	// errDeadline leaves an exchange that can be taken up again, and errCutShort does not.
	errDeadline = &mishap{ending: Starved, what: "a sandbox did not answer in time"}
	// errOverdue is errDeadline for the run of an offender, which has had its timeout by the wall clock.
	errOverdue  = &mishap{ending: Starved, what: "a sandbox did not answer within its timeout"}
	errCutShort = &mishap{ending: Starved, what: "a sandbox did not finish its answer in time"}
)

// blame returns a mishap that fails the job in hand.
func blame(ending Ending, cause sandbox.Cause, format string, args ...any) *mishap {
	failure := sandbox.Fail(cause, format, args...)
	return &mishap{ending, failure.Message, failure}
}

func brokeProtocol() *mishap { return blame(Unruly, sandbox.Crashed, "%v", sandbox.ErrProtocol) }

func (s *process) overran() *mishap {
	switch s.order.verb {
	case sandbox.SetData:
		return blame(Overran, sandbox.TimedOut, "taking in the tenant's data took more than %s", s.budget)
	case sandbox.Compile:
		return blame(Overran, sandbox.TimedOut, "compiling it took more than %s", s.budget)
	default:
		return blame(Overran, sandbox.TimedOut, "it ran for more than its timeout of %s", s.budget)
	}
}

// explain says what lies behind an error of the sandbox's pipes.
func (s *process) explain(err error) *mishap {
	if known, ok := errors.AsType[*mishap](err); ok {
		return known
	}
	if errors.Is(err, sandbox.ErrProtocol) {
		return brokeProtocol()
	}
	// A process's pipes close just before it can be reaped.
	const dyingTime = 200 * time.Millisecond
	timer := time.NewTimer(min(time.Until(s.deadline), dyingTime))
	defer timer.Stop()
	select {
	case <-s.exited:
		return s.postMortem()
	case <-timer.C:
		return errAsleep
	}
}

// postMortem explains a process that has exited by itself. It does not quote its last
// words, which may show its memory.
func (s *process) postMortem() *mishap {
	state := s.command.ProcessState
	switch {
	case bytes.Contains(s.lastWords, []byte("out of memory")), bytes.Contains(s.lastWords, []byte("cannot allocate memory")):
		return blame(OutOfMemory, sandbox.OutOfMemory, "its sandbox ran out of memory")
	case bytes.Contains(s.lastWords, []byte("stack overflow")):
		return blame(Crashed, sandbox.OutOfStack, "its sandbox ran out of stack")
	case s.babbled:
		return brokeProtocol()
	case state == nil, killedFromOutside(state):
		return errKilled
	case killedByFilter(state):
		return blame(Forbidden, sandbox.Crashed, "its sandbox made a system call that is forbidden")
	}
	return blame(Crashed, sandbox.Crashed, "its sandbox crashed (%s)", state)
}

func firstLine(words []byte) string {
	line, _, _ := strings.Cut(strings.ToValidUTF8(string(words), ""), "\n")
	return fmt.Sprintf("%.300s", line)
}
