package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/drill"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// drillRun is one `bulkhead drill`. Its temporary folder marks all that it starts.
type drillRun struct {
	*exec.Cmd
	folder      string
	out, errors output
}

func startDrill(t *testing.T, args ...string) *drillRun {
	t.Helper()
	d := &drillRun{folder: t.TempDir(), Cmd: exec.Command(binary, append([]string{"drill", "--tenants", "12", "--duration", "400ms"}, args...)...)}
	// A fleet that took these settings would not start.
	d.Env = append(os.Environ(), "TMPDIR="+d.folder, "BULKHEAD_DATABASE=none", "BULKHEAD_STAGE=-1")
	d.Stdout, d.Stderr = &d.out, &d.errors
	testkit.Check(t, d.Start())
	t.Cleanup(func() { _ = d.Process.Kill() })
	return d
}

// states returns that of each process which the drill has started, itself included.
func (d *drillRun) states() (states string) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		environment, _ := os.ReadFile(path + "/environ")
		if stat, err := os.ReadFile(path + "/stat"); err == nil && bytes.Contains(environment, []byte("TMPDIR="+d.folder+"\x00")) {
			states += string(stat[bytes.LastIndexByte(stat, ')')+2])
		}
	}
	return states
}

// end waits for an exit status, and checks that nothing is left.
func (d *drillRun) end(t *testing.T, status int) {
	t.Helper()
	_ = d.Wait()
	if got := d.ProcessState.ExitCode(); got != status {
		t.Errorf("status %d, want %d\n%s%s", got, status, &d.out, &d.errors)
	}
	testkit.Eventually(t, "its processes have gone", func() bool { return d.states() == "" })
	if left, _ := os.ReadDir(d.folder); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func drillPasses(t *testing.T, d drill.Drill, variant string) {
	t.Helper()
	args := []string{d.Name, "--variant", variant, "--json"}
	if d.DefaultTenants() < 100 { // each costs processes
		args = append(args, "--tenants", "4", "--ttl", "1s")
	}
	groups := 2
	if d.Name == "zone-down" || d.Name == "site-down" { // these strike all tenants alike
		groups = 1
	}
	run := startDrill(t, args...)
	run.end(t, 0)
	var report drill.Report
	testkit.Check(t, json.Unmarshal([]byte(run.out.String()), &report))
	if !report.Passed || len(report.Guarantees) < 4 || len(report.Timeline) < 2 || len(report.Groups) < groups {
		t.Errorf("the report is:\n%s", &run.out)
	}
}

func isOverload(d drill.Drill) bool { return d.Name == "overload" }

// It is not parallel: on a starved machine, requests come in bursts that no site has room for.
func TestTheOverloadDrill(t *testing.T) {
	drillPasses(t, drill.Drills[slices.IndexFunc(drill.Drills, isOverload)], "")
}

func TestDrills(t *testing.T) {
	t.Parallel()
	for _, d := range slices.DeleteFunc(slices.Clone(drill.Drills), isOverload) {
		variants := d.Variants
		if len(variants) == 0 || d.Name == "bad-config" || variants[0] == "killed" { // other tests have their other faults
			variants = []string{""}
		}
		for _, variant := range variants {
			t.Run(d.Name+"/"+variant, func(t *testing.T) {
				t.Parallel()
				drillPasses(t, d, variant)
			})
		}
	}
}

func TestADrillPrintsItsReportInEightyColumns(t *testing.T) {
	t.Parallel()
	run := startDrill(t, "kill")
	run.end(t, 0)
	text := run.out.String()
	for _, want := range []string{"is killed (SIGKILL)", "is replaced", "shard-mates", "p99", "ok     Only requests in flight", "Passed"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestAnInterruptedDrillLeavesNothingFrozen(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 1, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			run := startDrill(t, "node-down", "--duration", "1s")
			testkit.Eventually(t, "the workers are frozen", func() bool { return strings.Count(run.states(), "T") > 8 })
			testkit.Check(t, run.Process.Signal(signal))
			run.end(t, status)
		})
	}
}

func TestDrillsAreListedForAWrongName(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, {"earthquake"}} {
		run := startDrill(t, args...)
		run.end(t, 2)
		for _, d := range drill.Drills {
			if !strings.Contains(run.errors.String(), d.Name) {
				t.Errorf("%s is not listed in:\n%s", d.Name, &run.errors)
			}
		}
	}
	for _, args := range [][]string{{"kill", "--variant", "crash"}, {"hang", "--variant", "crash"}, {"kill", "--tenants", "0"}, {"kill", "--rate", "0"}} {
		startDrill(t, args...).end(t, 2)
	}
}
