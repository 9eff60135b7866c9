//go:build !linux

package pool

import (
	"os"
	"os/exec"
	"time"
)

// hasClock says that clock is the sandbox's processor time. Here it is the time that passes.
const hasClock = false

func newCommand(program string) (command *exec.Cmd, err error) {
	if program == "" {
		program, err = os.Executable()
	}
	return &exec.Cmd{Path: program, Args: []string{program}}, err
}

func (s *process) clock() time.Duration { return time.Since(s.born) }
func (s *process) activity() activity   { return runnable }
func (s *process) yield(int, bool)      {}
func (s *process) lower()               {}

func killedFromOutside(state *os.ProcessState) bool { return state.String() == "signal: killed" }
func killedByFilter(*os.ProcessState) bool          { return false }
