package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
)

const (
	// trialWithin is how long a candidate has for each part of its trial.
	trialWithin = 10 * time.Second
	// maxTrialOutput is how much it can write meanwhile.
	maxTrialOutput = 64 << 10
)

// A rehearsal's descriptors.
const (
	rehearsalHandoverFD = 3 + iota
	rehearsalBoardFD
	rehearsalConfigFD
)

// trial is a candidate's process that has no place on the node.
type trial struct {
	pid    int
	ended  bool
	status unix.WaitStatus
}

// try finds out, in processes of the candidate's own, whether it can take over. It
// changes nothing on the node. The candidate is first asked for its version, so
// that no other program is given the node's arguments and secrets. It then
// rehearses the exec, and writes the settings that its children are to have.
func (s *supervisor) try(candidate *binary) (version string, err error) {
	version, err = s.runTrial(candidate, []string{"bulkhead", "--version"}, environment(node.Agent))
	if err == nil && !strings.HasPrefix(version, "bulkhead ") {
		err = errors.New("it does not give Bulkhead's version")
	}
	if err != nil {
		return "", fmt.Errorf("%s is not a working Bulkhead: %w", candidate.Path, err)
	}
	h := s.handover(candidate)
	h.Rehearsal, h.BoardFD = true, rehearsalBoardFD
	state, err := newMemory("handover", h)
	if err != nil {
		return "", err
	}
	defer closeAll(&state)
	if candidate.ConfigFD, err = newMemory("config", nil); err != nil {
		return "", err
	}
	_, err = s.runTrial(candidate, os.Args, handoverEnvironment(rehearsalHandoverFD), state, int(s.estate.board.Fd()), candidate.ConfigFD)
	if err == nil && readMemory(candidate.ConfigFD, new(struct{})) != nil {
		err = errors.New("it did not take the hand-over")
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot take over this node while it runs: %w", candidate.Path, err)
	}
	return strings.TrimPrefix(version, "bulkhead "), nil
}

// runTrial returns the first line that the candidate writes.
func (s *supervisor) runTrial(candidate *binary, args, env []string, fds ...int) (string, error) {
	output, err := newMemory("trial", nil)
	if err != nil {
		return "", err
	}
	defer closeAll(&output)
	if err := unix.Ftruncate(output, maxTrialOutput); err != nil {
		return "", os.NewSyscallError("ftruncate", err)
	}
	if _, err := unix.FcntlInt(uintptr(output), unix.F_ADD_SEALS, unix.F_SEAL_GROW); err != nil {
		return "", os.NewSyscallError("fcntl", err)
	}
	path, files := candidate.command(append([]int{-1, output, output}, fds...)...)
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL},
	})
	if err != nil {
		return "", fmt.Errorf("it cannot be run (%w)", err)
	}
	s.trial = trial{pid: pid}
	inTime := s.carryOn(trialWithin, func() bool { return s.trial.ended })
	if !inTime {
		kill(-pid)
		within(stopWithin, func() bool { s.reap(); return s.trial.ended })
	}
	text := make([]byte, 300)
	_, _ = unix.Pread(output, text, 0) // what cannot be read stays zero
	text, _, _ = bytes.Cut(bytes.TrimRight(text, "\x00"), []byte("\n"))
	switch {
	case !inTime:
		return "", fmt.Errorf("it did not answer in %v", trialWithin)
	case s.trial.status != 0 && len(text) > 0:
		return "", fmt.Errorf("it %s (%q)", howEnded(s.trial.status), text)
	case s.trial.status != 0:
		return "", errors.New("it " + howEnded(s.trial.status))
	}
	return string(text), nil
}

func howEnded(status unix.WaitStatus) string {
	if status.Signaled() {
		return "was killed by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
