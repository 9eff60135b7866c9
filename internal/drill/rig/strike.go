package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Send sends a signal to one process of the group, and to no other.
func (p *Process) Send(pid int, signal unix.Signal) error {
	if group, err := unix.Getpgid(pid); pid <= 0 || err != nil || group != p.PID {
		return fmt.Errorf("process %d is not one of the fleet's", pid)
	}
	return os.NewSyscallError("kill", unix.Kill(pid, signal))
}

// Signal is Send that, after SIGKILL or SIGSTOP, returns once no thread of the process runs.
func (p *Process) Signal(ctx context.Context, pid int, signal unix.Signal) error {
	if err := p.Send(pid, signal); err != nil || signal != unix.SIGKILL && signal != unix.SIGSTOP {
		return err
	}
	return Await(ctx, Patience, func() error { return halted(pid) })
}

// Thaw lets every frozen process of the group run again.
func (p *Process) Thaw() { p.signal(unix.SIGCONT) }

// Strike sends a signal to the whole group, and does not wait.
func (p *Process) Strike(signal unix.Signal) { p.signal(signal) }

func halted(pid int) error {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/stat") // the pattern is valid
	for _, path := range threads {
		stat, _ := os.ReadFile(path) // the thread may have gone
		if state := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(state) > 0 && !bytes.ContainsAny(state[0], "TtZX") {
			return errors.New("the process still runs")
		}
	}
	return nil
}
