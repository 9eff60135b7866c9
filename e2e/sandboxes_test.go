package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// scriptedTenant answers with its name, and only if its action has run.
func scriptedTenant(name string) string {
	return fmt.Sprintf(`---
name: %[1]s
domains: %[1]s.test
routes: {respond: {body: skipped}, rule_sets: site}
rule_sets: {site: {then: {action: answer}}}
actions:
  answer:
    on_error: fail
    timeout: 200ms
    code: "function handler(e) { e.response.response_code = 200; e.response.body = '%[1]s'; return e }"
`, name)
}

func TestSandboxesAreReplacedUnseenAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "name: plain\ndomains: plain.test\nroutes: {respond: {body: plain}}\n", "--workers", "1", "--shard-size", "1")
	e.says("plain.test", "plain")
	checkSame(t, "the sandboxes of a node with no actions", e.scrape()["bulkhead_sandbox_starts_total"], 0)

	owners := map[int]string{}
	// look returns the sandboxes once each of these tenants has one that runs, with "" for a blank.
	look := func(tenants ...string) (all []wire.Process) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprintf("there are sandboxes for %q", tenants), func() bool {
			all = e.processes("sandbox")
			for _, p := range all {
				if was := owners[p.PID]; was != "" && was != p.Tenant {
					t.Errorf("process %d went from %q to %q", p.PID, was, p.Tenant)
				}
				owners[p.PID] = p.Tenant
			}
			return !slices.ContainsFunc(tenants, func(tenant string) bool {
				return !slices.ContainsFunc(all, func(p wire.Process) bool { return p.Tenant == tenant && p.State == "running" })
			})
		})
		return all
	}
	e.apply(scriptedTenant("a") + scriptedTenant("b"))
	blank, worker := look("")[0], e.processes("worker")[0]
	checkSame(t, "the blank's parent", procStat(blank.PID)[1], strconv.Itoa(worker.PID))
	if text, _ := e.cli("status"); !strings.Contains(text, "Sandboxes: 1, for 0 tenants; in force: ") {
		t.Errorf("the status is:\n%s", text)
	}

	a, b := e.startTraffic("a.test", "a"), e.startTraffic("b.test", "b")
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for _, p := range look("a", "b") {
			_ = syscall.Kill(p.PID, signal) // it may have ended
		}
		a.flows()
		b.flows()
	}
	a.stop()
	b.stop()
	metrics := e.scrape()
	for _, series := range []string{"sandbox_ends_total{reason=killed}", "sandbox_ends_total{reason=frozen}", "action_runs_total{result=ok}", "action_cpu_seconds_total"} {
		if metrics["bulkhead_"+series] == 0 {
			t.Errorf("%s is zero", series)
		}
	}
	checkSame(t, "the reports of defences", strings.Count(e.Output.String(), "sandboxes are running"), 1)

	// On a busy machine a tenant may have moved to a cell, whose sandboxes live on.
	orphans := slices.DeleteFunc(look("a", "b", ""), func(p wire.Process) bool { return *p.Worker != worker.Index })
	killProcess(t, worker.PID)
	e.successor(worker)
	e.comesToSay("a.test", "a")
	for _, p := range look("a", "") {
		if slices.ContainsFunc(orphans, func(old wire.Process) bool { return old.PID == p.PID }) {
			t.Errorf("a dead worker's sandbox is listed: %+v", p)
		}
	}
	signalProcess(t, e.Cmd.Process.Pid, syscall.SIGTERM)
	checkSame(t, "the exit status", e.finish(), 0)
	for pid := range owners {
		testkit.Eventually(t, "every sandbox has ended", func() bool { s := procStat(pid); return len(s) == 0 || s[0] == "Z" })
	}
}
