//go:build amd64 || arm64

package confine

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	done   = "<nil>"
	killed = "signal: bad system call"
)

func TestEachLayerHoldsByItself(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	objects := map[string]string{"open": file, "connect": strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	opening := killed
	if len(cLibrary()) > 0 {
		opening = "permission denied"
	}
	for _, c := range []struct{ layer, deed, want, needs string }{
		{"none", "open", done, ""},
		{"none", "connect", done, ""},
		{"none", "exec", done, ""},
		{"none", "signal", done, ""},
		{"none", "map", done, ""},
		{"all", "open", opening, ""},
		{"all", "connect", killed, ""},
		{"all", "exec", killed, ""},
		{"all", "signal", killed, ""},
		{"all", "map", "cannot allocate memory", ""},
		{"seccomp", "open", opening, ""},
		{"seccomp", "connect", killed, ""},
		{"seccomp", "exec", killed, ""},
		{"seccomp", "signal", killed, ""},
		{"landlock", "open", "permission denied", "no files"},
		{"landlock", "exec", "permission denied", "no files"},
		{"landlock", "connect", "permission denied", "TCP"},
		{"landlock", "signal", "operation not permitted", "signals"},
		{"limits", "open", "too many open files", ""},
		{"limits", "connect", "too many open files", ""},
		{"limits", "map", "cannot allocate memory", ""},
		{"without landlock", "connect", killed, ""},
	} {
		t.Run(c.layer+"/"+c.deed, func(t *testing.T) {
			child := start(t, c.layer, c.deed, objects[c.deed])
			if detail := child.defences[c.layer].Detail; !strings.Contains(detail, c.needs) {
				t.Skipf("landlock: %s", detail)
			}
			if got := child.end(); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q\n%s", got, c.want, &child.stderr)
			}
		})
	}
}

func TestLastWordsGetOut(t *testing.T) {
	for deed, want := range map[string]string{"panic": "last words", "allocate": "out of memory"} {
		child := start(t, "all", deed, "")
		if got := child.end(); got != "exit status 2" || !strings.Contains(child.stderr.String(), want) {
			t.Errorf("%s: %s\n%s", deed, got, &child.stderr)
		}
	}
}

func TestNothingRunsWithoutSeccomp(t *testing.T) {
	child := start(t, "without seccomp", "nothing", "")
	if got := child.end(); got != "exit status 1" || len(child.defences) > 0 || !strings.Contains(child.stderr.String(), "seccomp: ") {
		t.Errorf("%s, after saying %v\n%s", got, child.defences, &child.stderr)
	}
}

func TestWhatIsMissingIsReported(t *testing.T) {
	child := start(t, "without landlock", "nothing", "", func(c *exec.Cmd) { c.Env = []string{"TOKEN=hush"} })
	for name, want := range map[string]bool{"landlock": false, "environment": false, "seccomp": true} {
		if got := child.defences[name]; got.InForce != want || got.Detail == "" || strings.Contains(got.Detail, "hush") {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got := child.end(); got != done {
		t.Errorf("%s\n%s", got, &child.stderr)
	}
}

func TestConfinedProcessLivesAndHoldsNothing(t *testing.T) {
	leaked, err := os.Create(filepath.Join(t.TempDir(), "leaked"))
	if err != nil {
		t.Fatal(err)
	}
	defer leaked.Close()
	child := start(t, "all", "live", "", func(c *exec.Cmd) { c.ExtraFiles = []*os.File{leaked, nil, leaked} })
	if line, _ := child.out.ReadString('\n'); line != "waiting\n" {
		t.Fatalf("%s%s\n%s", line, child.end(), &child.stderr)
	}
	for _, name := range []string{"seccomp", "limits", "privileges", "descriptors", "environment"} {
		if !child.defences[name].InForce {
			t.Errorf("%s: %+v", name, child.defences[name])
		}
	}
	inspect(t, fmt.Sprintf("/proc/%d/", child.Process.Pid))

	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT, unix.SIGSTOP} {
		_ = child.Process.Signal(signal)
	}
	_ = unix.Waitid(unix.P_PID, child.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	_ = child.Process.Signal(unix.SIGCONT)
	fmt.Fprintln(child.in)
	if got := child.end(); got != done {
		t.Errorf("%s\n%s", got, &child.stderr)
	}
}

// inspect looks at a confined process as an operator would.
func inspect(t *testing.T, proc string) {
	t.Helper()
	for file, want := range map[string]string{
		"comm": `^bulkhead\n$`, "oom_score_adj": `^1000\n$`, "environ": `^$`, "coredump_filter": `^0+\n$`,
		"limits": `(?s)file size +0 +0 .*data size +\d+ +\d+ .*core file size +[01] +[01] .*open files +0 +0 `,
	} {
		if got, err := os.ReadFile(proc + file); err != nil || !regexp.MustCompile(want).Match(got) {
			t.Errorf("%s: %q, %v", file, got, err)
		}
	}
	threads, _ := filepath.Glob(proc + "task/*/status")
	confined := regexp.MustCompile(`(?s)CapPrm:\s+0+\nCapEff:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2\n`)
	for _, name := range threads {
		if status, err := os.ReadFile(name); err == nil && !confined.Match(status) {
			t.Errorf("%s:\n%s", name, status)
		}
	}
	var held []string
	links, _ := filepath.Glob(proc + "fd/*")
	for _, link := range append(links, proc+"cwd") {
		target, _ := os.Readlink(link)
		held = append(held, strings.TrimRight(target, "[0123456789]"))
	}
	slices.Sort(held)
	if got := strings.Join(held, " "); len(threads) < 2 || got != "/ anon_inode:[eventfd anon_inode:[eventpoll pipe: pipe: pipe:" {
		t.Errorf("%d threads hold %s", len(threads), got)
	}
}
