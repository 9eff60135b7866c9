//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// process is a started program, with all that descends from it.
type process struct {
	pid    int
	log    string
	exited chan struct{}
}

func startProcess(argv, env []string, log string) (*process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = environment(env...)
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // any exit that we did not cause is a failure, and the log says why
		close(p.exited)
	}()
	return p, nil
}

// environment drops the user's own BULKHEAD_ settings, which would replace the default flags.
func environment(extra ...string) []string {
	own := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BULKHEAD_") })
	return append(own, extra...)
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// explain adds the end of the program's output to an error.
func (p *process) explain(err error) error {
	text, _ := os.ReadFile(p.log)
	if err == nil || len(text) == 0 {
		return err
	}
	return fmt.Errorf("%w\nits output ends:\n%s", err, text[max(0, len(text)-2000):])
}

// tree returns the process and its descendants, parents first.
func (p *process) tree() []int { return append([]int{p.pid}, descendants(p.pid)...) }

// kill sends SIGKILL to the whole tree, and returns once it is gone.
func (p *process) kill() {
	if !p.alive() {
		return // its orphans are left to killDescendants
	}
	// Stop them all first, so that none starts a replacement for another.
	var stopped []int
	for tree := p.tree(); !slices.Equal(tree, stopped); tree = p.tree() {
		signalAll(tree, unix.SIGSTOP)
		stopped = tree
	}
	signalAll(stopped, unix.SIGKILL)
	<-p.exited
	reap(stopped[1:])
}

// killDescendants ends all that this run started and that still exists.
func killDescendants() error {
	for range 100 {
		pids := descendants(os.Getpid())
		if len(pids) == 0 {
			return nil
		}
		signalAll(pids, unix.SIGKILL)
		reap(pids)
	}
	return fmt.Errorf("could not end processes %v", descendants(os.Getpid()))
}

func signalAll(pids []int, signal unix.Signal) {
	for _, pid := range pids {
		_ = unix.Kill(pid, signal) // it may be gone already
	}
}

// reap needs parents first: a process becomes our child when its parent is gone.
func reap(pids []int) {
	for _, pid := range pids {
		for {
			if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
				break
			}
		}
	}
}

func descendants(root int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // describe has shown that /proc can be read
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat"); err == nil {
			parent := parentOf(string(stat))
			children[parent] = append(children[parent], pid)
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// parentOf reads /proc/PID/stat, in which the name may hold spaces and brackets.
func parentOf(stat string) (parent int) {
	var state string
	_, _ = fmt.Sscan(stat[strings.LastIndexByte(stat, ')')+1:], &state, &parent) // 0 is no one's PID
	return parent
}

// cpuTime sums the CPU clocks of processes, which count every thread's user and
// kernel time in nanoseconds.
func cpuTime(pids []int) (time.Duration, error) {
	var total time.Duration
	for _, pid := range pids {
		clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) makes it
		var now unix.Timespec
		if err := unix.ClockGettime(clock, &now); err != nil {
			return 0, fmt.Errorf("process %d has gone: %w", pid, err)
		}
		total += time.Duration(now.Nano())
	}
	return total, nil
}

// reapedTime returns the CPU time of the children that a process has reaped, which
// its stat gives in hundredths of a second.
func reapedTime(stat string) (total time.Duration) {
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > 14 {
		for _, field := range fields[13:15] {
			ticks, _ := strconv.Atoi(field) // the kernel writes a number
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}

// cpuSoFar returns the CPU time of the tree, with that of the processes that have left it.
func (p *process) cpuSoFar() (total time.Duration, err error) {
	for range 10 {
		tree := p.tree()
		total, err = cpuTime(tree)
		for _, pid := range tree {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // if it has gone, the tree has changed
			total += reapedTime(string(stat))
		}
		if err == nil && slices.Equal(tree, p.tree()) {
			return total, nil
		}
	}
	return 0, errors.Join(errors.New("its processes keep changing"), err)
}

// cpuDuring returns the CPU time that the tree spends while work runs. It counts
// processes that start or end meanwhile, as cells do.
func (p *process) cpuDuring(work func() error) (time.Duration, error) {
	before, err := p.cpuSoFar()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := p.cpuSoFar()
	return after - before, err
}

// settle waits until the tree uses under 5% of a core, or for limit at most.
func (p *process) settle(ctx context.Context, limit time.Duration) error {
	const window = time.Second
	for start := time.Now(); time.Since(start) < limit; {
		used, err := p.cpuDuring(func() error { return rig.Pause(ctx, window) })
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !p.alive():
			return errExited
		case err == nil && used < window/20:
			return nil
		}
	}
	progress("still busy after %v; measuring it as it is", limit)
	return nil
}

func pss(pid int) (float64, error) {
	return procBytes(fmt.Sprintf("/proc/%d/smaps_rollup", pid), "Pss")
}
func rss(pid int) (float64, error) { return procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmRSS") }

// procBytes reads a "Name: 123 kB" line from a file of /proc.
func procBytes(path, name string) (float64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	var kib float64
	if _, err := fmt.Sscanf(procField(string(text), name), "%f kB", &kib); err != nil {
		return 0, fmt.Errorf("%s in %s: %w", name, path, err)
	}
	return kib * 1024, nil
}

func procField(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
