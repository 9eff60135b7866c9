package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// tasterStops requires that a change is refused, in these words.
func (e *edge) tasterStops(tenants, words string) {
	e.t.Helper()
	path := filepath.Join(e.t.TempDir(), "poisoned.yaml")
	testkit.Check(e.t, os.WriteFile(path, []byte(tenants), 0o600))
	if text, status := e.cli("apply", path); status != 1 || !strings.Contains(text, "the taster stopped it") || !strings.Contains(text, words) {
		e.t.Errorf("apply: status %d, want 1 and %q\n%s", status, words, text)
	}
}

// tasterPID waits until a taster other than the one with this PID is running.
func (e *edge) tasterPID(other int) (pid int) {
	e.t.Helper()
	testkit.Eventually(e.t, "a new taster runs", func() bool {
		shown := e.processes("taster")[0]
		pid = shown.PID
		return shown.State == "running" && pid != 0 && pid != other
	})
	return pid
}

func TestTheTasterStopsPoisonedChanges(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "", "--allow-faults")
	e.apply(saying("a", "old"))
	e.wholeTree()
	spared := func() string { return fmt.Sprint(e.processes("worker"), e.processes("agent")) }
	before, flow := spared(), e.startTraffic("a.test", "old")
	for fault, words := range map[string]string{
		"crash_on_load":    "it crashed while being loaded (exit status 2)",
		"hang_on_load":     "it hung while being loaded",
		"crash_on_release": "it crashed while being released",
	} {
		e.tasterStops(saying("a", "poisoned")+"fault: "+fault+"\n", words)
		e.says("a.test", "old")
	}
	flow.stop()
	if after := spared(); after != before {
		t.Errorf("the processes were %s, and are %s", before, after)
	}
	e.apply(saying("a", "new"))
	e.says("a.test", "new")
}

func TestAFaultIsRejectedWithoutTheFlag(t *testing.T) {
	t.Parallel()
	startEdge(t, "").tasterStops(saying("a", "a")+"fault: crash_later\n", "--allow-faults")
}

func TestChangesPassWhileOthersHangInTheTaster(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "", "--allow-faults")
	warm, hanging := e.tasterPID(0), ""
	for i := range 200 {
		hanging += saying(crowdName(i), "never") + "fault: hang_on_load\n"
	}
	e.write("hanging.yaml", hanging)
	e.tasterPID(warm)
	e.apply(saying("b", "b")) // long before they have all been tried
	e.says("b.test", "b")
}

func TestATasterIsReplacedAndEndsWithItsAgent(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "")
	killed := e.tasterPID(0)
	killProcess(t, killed)
	e.apply(saying("a", "a"))
	orphan := e.tasterPID(killed)
	freezeProcess(t, orphan) // so that it cannot see its socket close
	killProcess(t, e.processes("agent")[0].PID)
	testkit.Eventually(t, "the taster has ended", func() bool {
		stat := procStat(orphan)
		return len(stat) == 0 || stat[0] == "Z"
	})
	if e.tasterPID(orphan); e.processes("taster")[0].Restarts < 2 {
		t.Errorf("the taster shows as %v", e.processes("taster"))
	}
	e.apply(saying("a", "b"))
	e.says("a.test", "b")
}
