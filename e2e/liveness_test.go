package e2e

import (
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// wardenMetric returns a series that has no labels.
func (e *edge) wardenMetric(name string) int {
	e.t.Helper()
	found := regexp.MustCompile(`\nbulkhead_` + name + ` (\d+)`).FindStringSubmatch(e.api(http.MethodGet, "/metrics", "").Text)
	if found == nil {
		e.t.Fatalf("there is no metric %s", name)
	}
	value, _ := strconv.Atoi(found[1])
	return value
}

func wardenAwaitEnd(t *testing.T, pid int) {
	t.Helper()
	testkit.Eventually(t, "the process has been reaped", func() bool { return len(procStat(pid)) == 0 })
}

func TestLivenessReplacesWhatIsFrozen(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"), "--peer", "127.0.0.1:0")
	e.wholeTree()
	agent := e.processes("agent")[0]
	frozen := []wire.Process{e.processes("worker")[e.shard("a.test")[0]], e.processes("ingress")[0], e.processes("link")[0]}
	for _, p := range append(frozen, agent) {
		freezeProcess(t, p.PID)
	}
	for _, p := range frozen {
		same(t, "restarts of the "+p.Role, e.successor(p).Restarts, 1)
		wardenAwaitEnd(t, p.PID)
	}
	e.says("a.test", "a")
	same(t, "the agent", e.processes("agent")[0].PID, agent.PID)
	same(t, "kills", e.wardenMetric("process_kills_total"), len(frozen))
	same(t, "quarantined tenants", e.wardenMetric("quarantined_tenants"), 0)
}

func TestLivenessKillsNothingInAPausedNode(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	before := slices.DeleteFunc(e.wholeTree(), func(p wire.Process) bool { return p.Role == "taster" })
	for _, p := range before { // the supervisor is first
		freezeProcess(t, p.PID)
	}
	// The passing of time is what is tested: each of these is over the limit on silence.
	time.Sleep(700 * time.Millisecond)
	signalProcess(t, before[0].PID, syscall.SIGCONT)
	time.Sleep(time.Second)
	for _, i := range rand.Perm(len(before)) {
		signalProcess(t, before[i].PID, syscall.SIGCONT)
	}
	e.says("a.test", "a")

	// One kill shows that the supervisor has been judging.
	worker := e.processes("worker")[0]
	freezeProcess(t, worker.PID)
	e.successor(worker)
	same(t, "kills", e.wardenMetric("process_kills_total"), 1)
}

func TestLinkGivesItsAddressToTheNextSupervisor(t *testing.T) {
	t.Parallel()
	free, err := net.Listen("tcp", "127.0.0.77:0")
	testkit.Check(t, err)
	testkit.Check(t, free.Close())
	e := startEdge(t, saying("a", "a"), "--peer", free.Addr().String())
	e.wholeTree()
	old, oldSilent := e.processes("link")[0], e.Silent
	for _, name := range []string{"environ", "cmdline"} {
		if text, _ := os.ReadFile("/proc/" + strconv.Itoa(old.PID) + "/" + name); strings.Contains(string(text), operatorToken) {
			t.Errorf("the link's %s has the token", name)
		}
	}
	killProcess(t, e.Cmd.Process.Pid)
	e.start()
	e.successor(old)
	testkit.Receive(t, "the end of every old process", oldSilent)
	dial(t, free.Addr().String()).Close()

	freezeProcess(t, e.processes("link")[0].PID)
	signalProcess(t, e.Cmd.Process.Pid, syscall.SIGTERM)
	same(t, "the exit status", e.finish(), 0)
}

func TestContainmentFlagsAreChecked(t *testing.T) {
	t.Parallel()
	e := newEdge(t)
	for flag, want := range map[string]string{
		"--cells=2": "from 3 to 16", "--cells=17": "from 3 to 16", "--cell-memory=1MiB": "at least 16MiB",
		"--cell-memory=lots": "not a size", "--quarantine-for=0s": "more than zero", "--sandboxes=0": "from 1 to 1024",
	} {
		e.orders(2, want, "run", "--data", e.Data, flag)
	}
}
