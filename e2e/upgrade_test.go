package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// upgradeCopy puts a copy of the binary at a path, as a package manager would. It is
// written by another process, or a test that forks meanwhile would keep it busy.
func upgradeCopy(t *testing.T, path string) string {
	t.Helper()
	testkit.Check(t, exec.Command("cp", binary, path+".new").Run())
	testkit.Check(t, os.Rename(path+".new", path))
	return path
}

// upgradeWrapper returns a binary that runs a line of shell, and then is Bulkhead.
func upgradeWrapper(t *testing.T, line string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wrapped")
	write := exec.Command("sh", "-c", `cat > "$0" && chmod +x "$0"`, path)
	write.Stdin = strings.NewReader(fmt.Sprintf("#!/bin/sh\n%s\nexec %s \"$@\"\n", line, binary))
	testkit.Check(t, write.Run())
	return path
}

// runsBinary requires every process in the node's table to run the file at path.
func (e *edge) runsBinary(path string) {
	e.t.Helper()
	want, err := os.Stat(path)
	testkit.Check(e.t, err)
	for _, p := range e.wholeTree() {
		if got, err := os.Stat(fmt.Sprintf("/proc/%d/exe", p.PID)); p.Role != "taster" && (err != nil || !os.SameFile(got, want)) {
			e.t.Errorf("%s %d does not run %s (%v)", p.Role, p.Index, path, err)
		}
	}
}

// orders runs a command, and requires its exit status and some of its output.
func (e *edge) orders(status int, text string, args ...string) {
	e.t.Helper()
	if output, got := e.cli(args...); got != status || !strings.Contains(output, text) {
		e.t.Fatalf("%v: status %d, want %d and %q\n%s", args, got, status, text, output)
	}
}

// orderBehind starts an order, and does not wait for it.
func (e *edge) orderBehind(binary string) {
	e.t.Helper()
	r := e.api(http.MethodPost, "/v1/orders", fmt.Sprintf(`{"kind": "upgrade", "binary": %q}`, binary))
	same(e.t, "the order's status", r.StatusCode, http.StatusOK)
}

// upgradeOutlast renews the deadlines of connections that have waited through an upgrade.
func upgradeOutlast(conns ...*rawConn) {
	for _, conn := range conns {
		_ = conn.SetDeadline(time.Now().Add(testkit.Patience))
	}
}

// postAllTheTime sends requests that no client would send twice, until stop is called.
func (e *edge) postAllTheTime(host string) (stop func()) {
	var (
		clients sync.WaitGroup
		done    atomic.Bool
	)
	for i, scheme := range []string{"http://", "https://", "https://"} {
		client := e.client(i == 2)
		clients.Go(func() {
			for !done.Load() {
				response, err := client.Post(scheme+host, "text/plain", strings.NewReader("a body"))
				if err == nil {
					_, err = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
				if err != nil || response.StatusCode != http.StatusOK {
					e.t.Errorf("POST %s%s: %v, %v", scheme, host, response, err)
					return
				}
			}
		})
	}
	stop = func() { done.Store(true); clients.Wait() }
	e.t.Cleanup(stop)
	return stop
}

func TestUpgradeFailsNoRequest(t *testing.T) {
	t.Parallel()
	slow, home := newRawOrigin(t), upgradeCopy(t, filepath.Join(t.TempDir(), "bulkhead"))
	echo := startCleartext(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	e := newEdge(t)
	e.Wrapper = []string{"sh", "-c", `shift; exec "$0" "$@"`, home}
	e.write("tenants.yaml", saying("a", "a")+proxying("slow", slow.URL)+proxying("echo", echo.URL)+proxying("down", refusingOrigin(t)))
	e.start()
	before := e.wholeTree()

	idle, held := rawDial(t, e.HTTP), e.holdRequest("slow.test", slow)
	idle.ask("a.test", "/")
	tunnel := rawDial(t, e.HTTP)
	tunnel.send("GET / HTTP/1.1\r\nHost: slow.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	far := slow.accept(t)
	far.head()
	far.send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	tunnel.head()
	flow, stopPosting := e.startTraffic("a.test", "a"), e.postAllTheTime("echo.test")
	same(t, "an origin that is down", e.answerAt("down.test").StatusCode, http.StatusBadGateway)

	upgradeCopy(t, home)
	e.orders(0, "node local, stage 0: upgraded", "upgrade")
	e.runsBinary(home)
	same(t, "greetings", strings.Count(e.Output.String(), "The API is at"), 1)
	for i, p := range e.wholeTree() {
		if kept := p.PID == before[i].PID; kept != (p.Role == "supervisor") || p.Restarts != 0 && p.Role != "taster" {
			t.Errorf("%+v was %+v", p, before[i])
		}
	}
	upgradeOutlast(idle, tunnel, far, held.client, held.origin)
	tunnel.send("ping")
	far.expect("ping")
	_, _ = tunnel.Close(), far.Close()
	held.complete()
	for _, p := range before {
		if p.Role == "worker" {
			testkit.Eventually(t, "an old worker has ended", func() bool { return len(procStat(p.PID)) == 0 })
		}
	}

	// The new supervisor does all that the old one did, upgrading included.
	e.apply(saying("b", "b"))
	e.orders(0, "upgraded", "upgrade", "--binary", binary)
	e.runsBinary(binary)
	stopPosting()
	flow.stop()
	upgradeOutlast(idle)
	same(t, "the answer on a connection that was idle throughout", idle.ask("a.test", "/").Text, "a")
	killProcess(t, e.processes("worker")[0].PID)
	e.says("b.test", "b")
	e.orders(1, "in use by process", "run", "--data", e.Data)
	e.orders(0, "rebuilt", "rebuild")
	e.leave()
}

func TestUpgradeRefusesWhatIsNoBulkhead(t *testing.T) {
	t.Parallel()
	e, folder := startEdge(t, saying("a", "a")), t.TempDir()
	before := fmt.Sprint(e.wholeTree())
	testkit.Check(t, os.WriteFile(filepath.Join(folder, "text"), []byte("hello\n"), 0o700))
	testkit.Check(t, os.Truncate(upgradeCopy(t, filepath.Join(folder, "cut")), 1<<20))
	for path, reason := range map[string]string{
		testkit.Program(t, "false"):      "exited with status 1",
		testkit.Program(t, "true"):       "does not give Bulkhead's version",
		filepath.Join(folder, "text"):    "cannot be run",
		filepath.Join(folder, "cut"):     "not a working Bulkhead",
		filepath.Join(folder, "missing"): "cannot open",
		folder:                           "cannot be run",
		// A release that knows no hand-over tries to start a node of its own.
		upgradeWrapper(t, "unset BULKHEAD_HANDOVER_FD"): "cannot take over",
	} {
		e.orders(1, reason, "upgrade", path)
	}
	same(t, "the processes", fmt.Sprint(e.wholeTree()), before)
	e.leave()
}

func TestUpgradeGoesBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		line, reason string
		harmless     bool
	}{
		"a worker that cannot start":  {`[ "$2 $3" = "worker 2" ] && exit 3`, "worker 2 exited with status 3", true},
		"a control that cannot start": {`[ "$2" = control ] && exit 3`, "the control process exited", true},
		"a worker that crashes":       {`[ "$2 $3" = "worker 3" ] && { (sleep 1; kill -KILL $$) & }`, "worker 3 was killed by SIGKILL", false},
		"a worker that hangs":         {`[ "$2 $3" = "worker 3" ] && { (sleep 1; kill -STOP $$) & }`, "worker 3 ", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := startEdge(t, saying("a", "a"))
			if c.harmless {
				defer e.startTraffic("a.test", "a").stop()
			}
			e.orders(1, c.reason, "upgrade", upgradeWrapper(t, c.line))
			e.runsBinary(binary)
			e.says("a.test", "a")
		})
	}
}

func TestUpgradeGoesBackWhenErrorsRise(t *testing.T) {
	t.Parallel()
	begun := filepath.Join(t.TempDir(), "begun")
	origin := startCleartext(t, func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat(begun); err == nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	e := startEdge(t, proxying("a", origin.URL))
	defer e.startTraffic("a.test", "").stop()
	e.orders(1, "server errors rose", "upgrade", upgradeWrapper(t, `[ "$2" = worker ] && touch `+begun))
}

func TestUpgradeLeavesNoProcessAfterSIGTERM(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"in the trial":  `touch "$MARK"; sleep 1000`,
		"among workers": `[ "$2 $3" = "worker 1" ] && touch "$MARK"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, mark := startEdge(t, saying("a", "a")), filepath.Join(t.TempDir(), "mark")
			e.orderBehind(upgradeWrapper(t, "MARK="+mark+"; "+line))
			testkit.Eventually(t, "the upgrade is under way", func() bool { _, err := os.Stat(mark); return err == nil })
			e.leave()
		})
	}
}

func TestUpgradeServesOnIfTheNewSupervisorDies(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	e.leave()
	e.start() // on the ports that the next supervisor will ask for
	flow, idle := e.startTraffic("a.test", "a"), rawDial(t, e.HTTP)
	idle.ask("a.test", "/")
	e.orders(1, "its supervisor has ended", "upgrade", upgradeWrapper(t, fmt.Sprintf("[ $$ = %d ] && exit 1", e.Cmd.Process.Pid)))
	upgradeOutlast(idle)
	idle.ask("a.test", "/")
	orphansGone := e.Silent
	e.start()
	testkit.Receive(t, "the end of the old processes", orphansGone)
	upgradeOutlast(idle)
	same(t, "the answer on a connection that was idle throughout", idle.ask("a.test", "/").Text, "a")
	flow.stop()
	e.leave()
}

func (f *fleet) latestOrder() (order wire.FleetOrder) {
	f.t.Helper()
	f.read("/v1/orders/latest", &order)
	return order
}

func TestUpgradeGoesStageByStage(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	nodes, next := f.addStages(2), upgradeCopy(t, filepath.Join(t.TempDir(), "next"))
	f.apply(saying("a", "a"))
	flow := nodes[1].startTraffic("a.test", "a")

	f.orderBehind(next)
	f.orders(1, "one at a time", "rebuild")
	testkit.Eventually(t, "the first node is at work", func() bool { return f.latestOrder().Nodes[0].Begun })
	nodes[1].runsBinary(binary)
	signalProcess(t, f.Cmd.Process.Pid, syscall.SIGKILL)
	f.finish()
	f.start()
	testkit.Eventually(t, "the first node is done", func() bool { return f.latestOrder().Nodes[0].State == wire.OrderDone })
	testkit.Eventually(t, "the order ends", func() bool { order := f.latestOrder(); return order.Ended() })
	if order := f.latestOrder(); order.State != wire.OrderDone {
		t.Fatalf("the order is %+v", order)
	}
	nodes[0].runsBinary(next)
	nodes[1].runsBinary(next)
	flow.stop()
}

func TestUpgradeSendsTheCanaryBack(t *testing.T) {
	t.Parallel()
	f := startFleet(t, testkit.Postgres(t), "--bake", "1h")
	nodes, next := f.addStages(2), upgradeCopy(t, filepath.Join(t.TempDir(), "next"))
	f.orderBehind(next)
	testkit.Eventually(t, "the first stage bakes", func() bool { return !f.latestOrder().Until.IsZero() })
	nodes[0].runsBinary(next)
	for _, worker := range nodes[0].processes("worker") {
		killProcess(t, worker.PID)
	}
	testkit.Eventually(t, "the order ends", func() bool { order := f.latestOrder(); return order.Ended() })
	if order := f.latestOrder(); order.Nodes[0].State != wire.OrderReturned || !strings.Contains(order.Reason, "n0 turned unhealthy") {
		t.Fatalf("the order is %+v", order)
	}
	nodes[0].runsBinary(binary)
	nodes[1].runsBinary(binary)
	f.orders(1, "nothing to cancel", "upgrade", "--cancel")
	f.orders(0, "upgrade", "audit")
}
