package pool

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/proc"
)

// hasClock says that clock is the sandbox's processor time.
const hasClock = true

// newCommand runs program or else this same binary, even if its file has been replaced.
func newCommand(program string) (*exec.Cmd, error) {
	proc.SealDescriptors()
	return &exec.Cmd{
		Path: cmp.Or(program, "/proc/self/exe"), Args: []string{cmp.Or(program, os.Args[0])},
		// One that is stuck would never see its pipe close.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}, nil
}

func (s *process) clock() time.Duration { return proc.CPU(s.pid) }

// activity is runnable where it is not known.
func (s *process) activity() activity {
	threads := proc.ThreadIDs(s.pid)
	for _, thread := range threads {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/stat", s.pid, thread))
		switch state := stat[bytes.LastIndexByte(stat, ')')+1:]; {
		case bytes.HasPrefix(state, []byte(" T")):
			return stopped
		case !bytes.HasPrefix(state, []byte(" S")) && !bytes.HasPrefix(state, []byte(" t")):
			return runnable
		}
	}
	if len(threads) == 0 {
		return runnable
	}
	return asleep
}

// lower gives the process the lowest priority, for good.
func (s *process) lower() {
	if s.lowered = true; !s.hasExited() {
		_ = proc.Lower(s.pid, proc.Lowest()) // where that is refused, its timeouts still hold
	}
}

// yield puts the process so many steps of priority below this one. While it is starting it
// keeps that share of the processor, but whatever wakes may go ahead of it.
func (s *process) yield(steps int, starting bool) {
	if attr, err := proc.Below(steps); err == nil && !s.hasExited() {
		if starting || attr.Nice == proc.Lowest().Nice {
			attr = proc.Unhurried(attr)
		}
		_ = proc.Lower(s.pid, attr) // as for lower
	}
}

// killedFromOutside looks for the signals that only another process, or the kernel for
// want of memory, sends.
func killedFromOutside(state *os.ProcessState) bool {
	return killedBy(state, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
}

func killedByFilter(state *os.ProcessState) bool { return killedBy(state, syscall.SIGSYS) }

func killedBy(state *os.ProcessState, signals ...syscall.Signal) bool {
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && slices.Contains(signals, status.Signal())
}
