package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// wardenEdge starts an edge with no privilege, and a tenant "bad" whose /fault has one.
func wardenEdge(t *testing.T, fault string, flags ...string) *edge {
	t.Helper()
	e := newEdge(t, append(flags, "--allow-faults", "--quarantine-for", "1h")...)
	if os.Geteuid() == 0 {
		e.Wrapper = []string{testkit.Program(t, "setpriv"), "--bounding-set=-all", "--inh-caps=-all"}
	}
	e.write("tenants.yaml", saying("a", "a")+fmt.Sprintf(`---
name: bad
domains: [bad.test]
routes: [{paths: [/fault], fault: %s, respond: {body: fault}}, {respond: {body: well}}]
`, fault))
	e.start()
	return e
}

// wardenCell waits until one cell runs, which is not old, with every thread at nice 19.
func (e *edge) wardenCell(old wire.Process) (cell wire.Process) {
	e.t.Helper()
	testkit.Eventually(e.t, "a cell runs at the lowest priority", func() bool {
		cells := e.processes("cell")
		if len(cells) != 1 || cells[0].State != "running" || cells[0].PID == old.PID {
			return false
		}
		cell = cells[0]
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", cell.PID))
		return err == nil && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
			id, _ := strconv.Atoi(thread.Name())
			stat := procStat(id)
			return len(stat) < 17 || stat[16] != "19"
		})
	})
	return cell
}

func TestCellOutlastsAFreezeAnUpgradeAndARestart(t *testing.T) {
	t.Parallel()
	e := wardenEdge(t, "crash")
	e.wholeTree()
	e.orders(0, "", "quarantine", "bad")
	cell := e.wardenCell(wire.Process{})
	e.comesToSay("bad.test", "well")
	for file, want := range map[string]string{"oom_score_adj": "1000", "cmdline": fmt.Sprintf("role\x00cell\x00%d\x00", cell.Index)} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", cell.PID, file))
		holds(t, string(text), want)
	}
	same(t, "cells", e.wardenMetric("cells"), 1)
	same(t, "quarantined tenants", e.wardenMetric("quarantined_tenants"), 1)

	freezeProcess(t, cell.PID)
	cell = e.wardenCell(cell)

	e.orders(0, "upgraded", "upgrade", binary)
	cell = e.wardenCell(cell)
	e.comesToSay("bad.test", "well")

	freezeProcess(t, cell.PID)
	signalProcess(t, e.Cmd.Process.Pid, syscall.SIGTERM)
	same(t, "the exit status", e.finish(), 0)
	e.start()
	e.wardenCell(cell)
	e.orders(0, "", "release", "bad")
	testkit.Eventually(t, "the cell has gone", func() bool { return len(e.processes("cell")) == 0 })
	e.says("bad.test", "well")
}

func TestCellIsKilledAtItsMemoryCap(t *testing.T) {
	t.Parallel()
	e := wardenEdge(t, "leak_unaccounted", "--cell-memory", "48MiB")
	e.orders(0, "", "quarantine", "bad")
	cell, client := e.wardenCell(wire.Process{}), e.client(false)
	for range 3 {
		_, _ = fetchText(client, "http://bad.test/fault") // the last may die with the cell
	}
	wardenAwaitEnd(t, cell.PID)
	e.wardenCell(cell)
	e.comesToSay("bad.test", "well")
	for _, worker := range e.processes("worker") {
		same(t, "a worker's restarts", worker.Restarts, 0)
	}
}

func TestAKillFromOutsideMakesNoCell(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, proxying("slow", origin.URL), "--shard-size", "1")
	for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGQUIT, syscall.SIGKILL, syscall.SIGKILL} {
		e.holdRequest("slow.test", origin)
		worker := e.processes("worker")[e.shard("slow.test")[0]]
		if err := syscall.Kill(worker.PID, signal); err != nil {
			t.Fatal(err)
		}
		e.successor(worker)
	}
	testkit.Eventually(t, "an incident is recorded", func() bool {
		return strings.Contains(e.api(http.MethodGet, "/v1/incidents", "").Text, string(wire.Killed))
	})
	same(t, "cells", len(e.processes("cell")), 0)
}
