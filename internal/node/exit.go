package node

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// RecordExit keeps the evidence of a process that ended unasked, and returns the number
// of its board.Exit, or zero for a role that has none. The supervisor calls it before
// it starts a successor, while the board still shows the process.
func (s Service) RecordExit(b *board.Board, crashed, hung bool) uint64 {
	exit := board.Exit{At: board.Now(), Crashed: crashed, Hung: hung}
	switch s.Role {
	case Worker, Cell:
		worker := b.Seats[s.Index]
		exit.Worker, exit.PID, exit.Tasks = s.Index, int(worker.PID.Load()), tasks(worker.Crumbs.InFlight())
	case Agent:
		exit.Worker, exit.PID = -1, int(s.On(b).PID.Load())
		exit.Tasks = b.Vitals.Handling.Take(exit.PID)
	default:
		return 0
	}
	b.Vitals.Exits.Add(exit)
	exits := b.Vitals.Exits.After(0)
	return exits[len(exits)-1].Number
}

// CauseOf tells a process's own fault, which is Crash or the kernel's kill for
// MemoryGrowth, from an outside cause, which is Killed. So is status 1: an error that
// the process reported, such as a wrong setting.
func CauseOf(b *board.Board, status unix.WaitStatus) wire.IncidentKind {
	switch signal := status.Signal(); {
	case signal == unix.SIGKILL && OutOfMemory(b):
		return wire.MemoryGrowth
	case signal == unix.SIGKILL, signal == unix.SIGTERM, signal == unix.SIGINT, signal == unix.SIGHUP:
		return wire.Killed
	case status.Exited() && status.ExitStatus() <= 1:
		return wire.Killed
	}
	return wire.Crash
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
