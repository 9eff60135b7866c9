package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shieldLoad keeps asking for tenants in turn, on new connections, whatever they answer.
func (e *edge) shieldLoad(names ...string) (stop func()) {
	client, done := e.client(false), make(chan struct{})
	var clients sync.WaitGroup
	clients.Go(func() {
		for i, pace := 0, time.Tick(10*time.Millisecond); ; i++ {
			select {
			case <-done:
				return
			case <-pace:
			}
			_, _ = fetchText(client, "http://"+names[i%len(names)]+".test") // workers crash under it
			client.CloseIdleConnections()
		}
	})
	stop = sync.OnceFunc(func() { close(done); clients.Wait() })
	e.t.Cleanup(stop)
	return stop
}

// shieldAwait waits until a tenant answers with a text, through any crashes.
func (e *edge) shieldAwait(name, text string) {
	e.t.Helper()
	client := e.client(false)
	testkit.Eventually(e.t, name+" says "+text, func() bool {
		defer client.CloseIdleConnections()
		got, _ := fetchText(client, "http://"+name+".test")
		return strings.Contains(got, text)
	})
}

// shieldActedOn requires that the shield has acted on these tenants, and on no others.
func (e *edge) shieldActedOn(names ...string) {
	e.t.Helper()
	var node wire.Node
	testkit.Eventually(e.t, "the shield has said what it did", func() bool {
		e.read("/v1/node", &node)
		return len(node.Notices) >= len(names)
	})
	for _, notice := range node.Notices {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(notice, "tenant "+name+" ") }) {
			e.t.Errorf("the shield acted on a bystander: %s", notice)
		}
	}
}

// shieldRolledBack waits until control has rolled a tenant's change back.
func (e *edge) shieldRolledBack(name, gone string) {
	e.t.Helper()
	testkit.Eventually(e.t, "control has rolled "+name+" back", func() bool {
		return !strings.Contains(e.api(http.MethodGet, "/v1/tenants/"+name, "").Text, gone)
	})
}

// shieldSoaked reports whether a tenant's release is its last known good one.
func (e *edge) shieldSoaked(name string) bool {
	good, _ := os.Stat(filepath.Join(e.Data, "node", "good", name))
	present, _ := os.Stat(filepath.Join(e.Data, "node", "images", name))
	return good != nil && os.SameFile(good, present)
}

func shieldCrowd() (names []string) {
	for i := range crowdSize {
		names = append(names, crowdName(i))
	}
	return names
}

const shieldPoison = "fault: crash_later\n"

func TestShieldRevertsALateCrash(t *testing.T) {
	t.Parallel()
	for _, controlDies := range []bool{false, true} {
		t.Run(fmt.Sprint("control dies: ", controlDies), func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, "")
			node := f.addNode("n0", 0, "--workers", "4", "--allow-faults")
			f.apply(crowd() + saying("shop", "sound"))
			node.shieldLoad(append(shieldCrowd(), "shop")...)
			f.apply(saying("t0", "changed"))
			node.shieldAwait("t0", "changed")
			f.apply(saying("shop", "poisoned") + shieldPoison)
			node.shieldAwait("shop", "poisoned")
			if controlDies {
				f.killGroup()
			}
			node.comesToPrint("the shield reverted tenant shop from version 2 to version 1")
			node.shieldAwait("shop", "sound")
			if controlDies {
				// What control has yet to hear outlasts the agent.
				killProcess(t, node.processes("agent")[0].PID)
				f.start()
			}
			f.shieldRolledBack("shop", "poisoned")
			node.shieldAwait("shop", "sound")
			node.shieldAwait("t0", "changed")
			node.shieldActedOn("shop")
		})
	}
}

func TestShieldRevertsTwoLateCrashesInARow(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node := f.addNode("n0", 0, "--workers", "2", "--allow-faults")
	f.apply(saying("shop", "sound"))
	node.shieldLoad("shop")
	f.apply(saying("shop", "poisoned") + shieldPoison)
	f.apply(saying("shop", "poisoned again") + shieldPoison)
	f.killGroup()
	node.comesToPrint("from version 3 to version 2")
	node.comesToPrint("from version 2 to version 1")
	f.start()
	f.shieldRolledBack("shop", "poisoned")
	node.shieldAwait("shop", "sound")
	same(t, "reverts", strings.Count(node.Output.String(), "the shield reverted"), 2)
}

// Both workers have every tenant, and load them together: only the shield's own
// experiment can tell them apart.
func TestShieldQuarantinesANewTenantThatCrashes(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a")+saying("b", "b")+saying("shop", "poisoned")+shieldPoison, "--workers", "2", "--allow-faults")
	e.shieldLoad("a", "b", "shop")
	testkit.Eventually(t, "a worker has crashed", func() bool { return strings.Contains(e.Output.String(), "status=2") })
	e.comesToPrint("the shield quarantined tenant shop")
	e.shieldAwaitQuarantine("shop", true)
	e.shieldAwait("shop", "poisoned") // in its cell
	e.shieldActedOn("shop")
	e.apply(saying("shop", "mended"))
	e.shieldAwait("shop", "mended")
	same(t, "what the store holds in quarantine", len(store.Open(e.Data).Quarantines(1)), 0)
}

func TestShieldUndoesATemplateInBulk(t *testing.T) {
	t.Parallel()
	template := func(text, more string) string {
		return fmt.Sprintf("template: app\nroutes: [{respond: {body: %s}}]\n%s", text, more)
	}
	tenants := template("sound", "")
	for _, name := range shieldCrowd() {
		tenants += fmt.Sprintf("---\n{name: %s, from: app, domains: [%[1]s.test]}\n", name)
	}
	f := startFleet(t, "")
	node := f.addNode("n0", 0, "--workers", "4", "--allow-faults")
	const second = "---\ntemplate: second\nroutes: [{respond: {body: %s}}]\n"
	f.apply(tenants + saying("other", "other") + fmt.Sprintf(second, "old") + "---\n{name: idle, from: second, domains: [idle.test]}\n")
	node.shieldLoad(append(shieldCrowd()[:crowdSize/2], "other")...)
	f.apply(fmt.Sprintf(second, "new"))
	f.apply(template("poisoned", shieldPoison))
	f.killGroup()
	node.comesToPrint("more tenants back")
	for _, name := range shieldCrowd() {
		node.shieldAwait(name, "sound")
	}
	node.shieldAwait("other", "other")
	node.says("idle.test", "new")
}

func TestShieldIgnoresKills(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("shop", "one"), "--workers", "2", "--soak", "2s")
	e.apply(saying("shop", "two"))
	e.shieldLoad("shop")
	for range 3 {
		e.shieldAwait("shop", "two")
		for _, process := range slices.Concat(e.processes("worker"), e.processes("agent")) {
			killProcess(t, process.PID)
			testkit.Eventually(t, "the process has been replaced", func() bool {
				now := e.processes(process.Role)[process.Index]
				return now.PID != process.PID && now.State == "running"
			})
		}
	}
	// The soak ends only after the shield has looked at all of that.
	testkit.Eventually(t, "the change is the last known good", func() bool { return e.shieldSoaked("shop") })
	e.shieldAwait("shop", "two")
	e.shieldActedOn()
}

func TestShieldEndsAnAgentsCrashLoop(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node := f.addNode("n0", 0)
	f.apply(saying("shop", "one") + saying("other", "other"))
	f.apply(saying("shop", "two"))
	f.killGroup()
	for range 3 {
		// The API answers once the next agent runs. SIGSYS ends a Go program with a dump.
		ended := strings.Count(node.Output.String(), "a process ended")
		signalProcess(t, node.processes("agent")[0].PID, syscall.SIGSYS)
		testkit.Eventually(t, "the agent has ended", func() bool { return strings.Count(node.Output.String(), "a process ended") > ended })
	}
	node.shieldAwait("shop", "one")
	node.shieldActedOn("shop")
	node.Output.mu.Lock()
	defer node.Output.mu.Unlock()
	node.Output.text.Reset() // the dumps are this test's doing
}

// shieldOrigin answers with a text, until its status is changed.
func shieldOrigin(t *testing.T, text string, delay time.Duration) (url string, status *atomic.Int32) {
	status = new(atomic.Int32)
	status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-time.After(delay)
		w.WriteHeader(int(status.Load()))
		_, _ = w.Write([]byte(text))
	}))
	t.Cleanup(server.Close)
	return server.URL, status
}

func TestShieldGates(t *testing.T) {
	t.Parallel()
	sound, _ := shieldOrigin(t, "sound", 0)
	slow, _ := shieldOrigin(t, "slow", 400*time.Millisecond)
	failing, status := shieldOrigin(t, "failing", 0)
	status.Store(http.StatusInternalServerError)
	f := startFleet(t, "", "--bake", "1500ms")
	canary := f.addStages(2)[0]
	var changes sync.WaitGroup
	defer changes.Wait()
	cases := map[string][2]string{
		"dead":    {proxying("dead", refusingOrigin(t)), "errors rose"},
		"failing": {proxying("failing", failing), "errors rose"},
		"slow":    {proxying("slow", slow), "latency rose"},
		"own":     {"name: own\ndomains: [own.test]\nroutes: [{respond: {status: 503}}]\n", "Retry-After"},
	}
	f.apply(proxying("dead", sound) + proxying("failing", sound) + proxying("slow", sound) + proxying("own", sound))
	for name, c := range cases {
		for range 5 {
			canary.shieldAwait(name, "sound")
		}
		canary.shieldLoad(name)
		changes.Go(func() {
			if text, status := f.cli("apply", f.tenantFile(c[0])); status != 1 || !strings.Contains(text, c[1]) {
				t.Errorf("%s: status %d, want 1 and %q:\n%s", name, status, c[1], text)
			}
		})
	}
	changes.Wait()
	for name := range cases {
		canary.shieldAwait(name, "sound")
	}
}

func TestShieldRechecksTheCanaryWhileALaterStageBakes(t *testing.T) {
	t.Parallel()
	sound, _ := shieldOrigin(t, "sound", 0)
	next, status := shieldOrigin(t, "next", 0)
	f := startFleet(t, "", "--bake", "2s")
	nodes := f.addStages(4)
	f.apply(proxying("shop", sound))
	nodes[0].shieldAwait("shop", "sound")
	nodes[0].shieldLoad("shop")
	var change sync.WaitGroup
	defer change.Wait()
	change.Go(func() {
		if text, status := f.cli("apply", f.tenantFile(proxying("shop", next))); status != 1 || !strings.Contains(text, "stage 0") {
			t.Errorf("status %d, want 1 and the canary's word:\n%s", status, text)
		}
	})
	nodes[2].shieldAwait("shop", "next")
	status.Store(http.StatusInternalServerError)
	for _, node := range nodes[:3] {
		node.shieldAwait("shop", "sound")
	}
}

func TestShieldFaultsABadChangeBehindAnother(t *testing.T) {
	t.Parallel()
	sound, _ := shieldOrigin(t, "sound", 0)
	e := startEdge(t, proxying("shop", sound))
	e.says("shop.test", "sound")
	dead := proxying("shop", refusingOrigin(t))
	e.apply(dead)
	same(t, "the status", e.answerAt("shop.test").StatusCode, http.StatusBadGateway)
	e.apply(dead + "routes: [{max_body: 1MiB}]\n")
	e.shieldAwait("shop", "sound")
	e.shieldRolledBack("shop", "max_body")
	e.shieldAwait("shop", "sound")
}

// Neither a quick route beside it nor a placeholder before it makes an origin slow.
func TestShieldComparesLatencyByRoute(t *testing.T) {
	t.Parallel()
	slow := func(text string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				<-time.After(200 * time.Millisecond)
			}
			_, _ = w.Write([]byte(text))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	mixed := func(origin string) string {
		return "---\n{name: mixed, domains: [mixed.test], origins: ['" + origin + "'], routes: [{paths: [/ping], respond: {body: pong}}, {paths: ['/*']}]}\n"
	}
	e := startEdge(t, mixed(slow("old"))+saying("opening", "soon"))
	e.says("mixed.test/report", "old")
	for range 5 {
		e.says("mixed.test/ping", "pong")
		e.says("opening.test", "soon")
	}
	e.apply(mixed(slow("new")) + proxying("opening", slow("open")))
	for range 7 {
		e.says("mixed.test/report", "new")
		e.says("opening.test/report", "open")
	}
	e.shieldActedOn()
}

func TestShieldGatesSpareWhatGoingBackWouldNotHelp(t *testing.T) {
	t.Parallel()
	sound, _ := shieldOrigin(t, "sound", 0)
	first, firstStatus := shieldOrigin(t, "first", 0)
	e := startEdge(t, proxying("down", refusingOrigin(t))+proxying("unseen", first)+proxying("same", first)+
		proxying("closed", sound)+proxying("idle", sound)+proxying("bad", sound))
	ask := func(name string, status int) {
		t.Helper()
		for range 25 {
			same(t, name+"'s status", e.answerAt(name+".test").StatusCode, status)
		}
	}
	ask("down", http.StatusBadGateway)
	for _, name := range []string{"unseen", "same", "closed", "bad"} {
		ask(name, http.StatusOK)
	}
	firstStatus.Store(http.StatusInternalServerError)
	e.apply(proxying("down", refusingOrigin(t)) + proxying("unseen", refusingOrigin(t)) +
		"---\n{name: closed, domains: [closed.test], routes: [{respond: {status: 503, headers: {retry-after: '60'}}}]}\n" +
		proxying("idle", refusingOrigin(t)) + "---\n{name: same, domains: [same.test, more.test], origins: ['" + first + "']}\n")
	ask("closed", http.StatusServiceUnavailable)
	ask("same", http.StatusInternalServerError)
	for _, name := range []string{"down", "unseen", "idle"} {
		ask(name, http.StatusBadGateway)
	}
	// On a lone node this one is live first, and its end shows that the rest have been judged.
	e.apply(proxying("bad", refusingOrigin(t)))
	e.comesToSay("bad.test", "sound")
	e.apply(proxying("down", sound))
	e.comesToSay("down.test", "sound")
	e.shieldActedOn("bad")
}

func TestRestartedWorkersPreload(t *testing.T) {
	t.Parallel()
	e := startEdge(t, crowd(), "--workers", "1", "--shard-size", "1")
	loads := func(want float64) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint(want, " tenants have been loaded"), func() bool {
			return e.scrape()["bulkhead_tenant_loads_total{result=loaded}"] == want
		})
	}
	// Twice each, since a request is counted only after its answer has left.
	for _, name := range slices.Repeat(shieldCrowd()[:3], 2) {
		e.comesToSay(name+".test", name)
	}
	killProcess(t, e.processes("worker")[0].PID)
	loads(6)
	e.leave()
	e.start()
	loads(3)
}
