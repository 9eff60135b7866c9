package node

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
)

// RecordExit keeps the evidence of a process that ended unasked. The supervisor
// calls it before it starts a successor, while the board still shows the process.
func (s Service) RecordExit(b *board.Board, status unix.WaitStatus) {
	exit := board.Exit{At: board.Now()}
	switch s.Role {
	case Worker:
		worker := b.Workers[s.Index]
		exit.Worker, exit.PID, exit.Tasks = s.Index, int(worker.PID.Load()), tasks(worker.Crumbs.InFlight())
	case Agent:
		exit.Worker, exit.PID = -1, int(s.On(b).PID.Load())
		exit.Tasks = b.Vitals.Handling.Take(exit.PID)
	default:
		return
	}
	exit.Crashed = crashed(status, func() bool { return OutOfMemory(b) })
	b.Vitals.Exits.Add(exit)
}

// crashed tells a process's own fault from an outside cause. Status 1 is an error
// that it reported, such as a wrong setting.
func crashed(status unix.WaitStatus, outOfMemory func() bool) bool {
	if !status.Signaled() {
		return status.ExitStatus() > 1
	}
	switch status.Signal() {
	case unix.SIGKILL:
		return outOfMemory()
	case unix.SIGTERM, unix.SIGINT, unix.SIGHUP:
		return false
	}
	return true
}

// tasks returns each tenant and phase of the work once, the latest begun first.
func tasks(work []board.Work) (found []board.Task) {
	slices.SortFunc(work, func(a, b board.Work) int { return cmp.Compare(b.Start, a.Start) })
	for _, w := range work {
		if task := (board.Task{Tenant: w.Tenant, Phase: w.Phase}); len(found) < board.MaxTasks && !slices.Contains(found, task) {
			found = append(found, task)
		}
	}
	return found
}

// OutOfMemory reports whether the kernel has just killed a process for lack of
// memory: one of the node's control group, where it counts those apart. It compares
// with the last call by any of the node's processes.
func OutOfMemory(b *board.Board) bool {
	for _, path := range []string{
		"/sys/fs/cgroup" + valueIn("/proc/self/cgroup", "0::") + "/memory.events",
		"/sys/fs/cgroup/memory/memory.oom_control",
		"/proc/vmstat",
	} {
		if kills, err := strconv.ParseUint(valueIn(path, "oom_kill "), 10, 64); err == nil {
			return b.Vitals.Exits.OutOfMemory(kills, board.Now())
		}
	}
	return false
}

// valueIn returns the rest of a file's line that has this prefix, or "".
func valueIn(path, prefix string) string {
	text, _ := os.ReadFile(path) // not every kernel has every file
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
