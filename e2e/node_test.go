package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestNodeShowsItsProcessTree(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	roles, supervisor := map[string]int{}, e.Cmd.Process.Pid
	for _, p := range e.wholeTree() {
		if p.Index != roles[p.Role] || p.Restarts != 0 {
			t.Errorf("unexpected %+v", p)
		}
		if roles[p.Role]++; p.Role == "supervisor" {
			if p.PID != supervisor {
				t.Errorf("the supervisor is shown as %d, and is %d", p.PID, supervisor)
			}
			continue
		}
		starter := supervisor
		if p.Role == "taster" {
			starter = e.processes("agent")[0].PID
		}
		if parent := procStat(p.PID)[1]; parent != strconv.Itoa(starter) {
			t.Errorf("%+v is a child of %s", p, parent)
		}
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		testkit.Check(t, err)
		if p.Role != "control" && strings.Contains(string(environment), operatorToken) {
			t.Errorf("%+v has the operator's token", p)
		}
	}
	if want := map[string]int{"supervisor": 1, "control": 1, "agent": 1, "ingress": 2, "worker": 4, "spare": 1, "taster": 1}; !maps.Equal(roles, want) {
		t.Errorf("the roles are %v, want %v", roles, want)
	}
}

func TestNodeServesATenantOnlyFromItsShard(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "access.log")
	e := startEdge(t, crowd(), "--access-log", log)
	shards, wanderer := map[string][]int{}, rawDial(t, e.HTTP)
	for i := range crowdSize {
		name := crowdName(i)
		shards[name] = e.shard(name + ".test")
		e.says(name+".test", name)
		if r := wanderer.ask(name+".test", "/"); r.Text != name {
			t.Errorf("a connection that changed to %s got %q", name, r.Text)
		}
	}
	var text []byte
	testkit.Eventually(t, "every request is logged", func() bool {
		text, _ = os.ReadFile(log)
		return strings.Count(string(text), "\n") == 3*crowdSize
	})
	for line := range strings.Lines(string(text)) {
		entry := struct {
			Tenant string
			Worker int
		}{Worker: -1}
		testkit.Check(t, json.Unmarshal([]byte(line), &entry))
		if shard := shards[entry.Tenant]; len(shard) != 2 || !slices.Contains(shard, entry.Worker) {
			t.Errorf("outside the shard %v: %s", shard, line)
		}
	}
	e.killGroup()
	e.start()
	for name, before := range shards {
		if after := e.shard(name + ".test"); !slices.Equal(before, after) {
			t.Errorf("a restart moved %s from %v to %v", name, before, after)
		}
	}
}

// successor waits until another process runs in the place of one.
func (e *edge) successor(old wire.Process) (next wire.Process) {
	e.t.Helper()
	testkit.Eventually(e.t, "the "+old.Role+" is replaced", func() bool {
		next = e.processes(old.Role)[old.Index]
		return next.PID != old.PID && next.PID != 0 && next.State == "running"
	})
	return next
}

func TestNodeGivesADeadWorkersIndexToTheSpare(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, crowd()+proxying("victim", origin.URL), "--shard-size", "1")
	e.wholeTree()
	bystander := e.stranger("victim.test")
	flow, lasting := e.startTraffic(bystander+".test", bystander), rawDial(t, e.HTTP)
	lasting.ask(bystander+".test", "/")
	worker, spare := e.processes("worker")[e.shard("victim.test")[0]], e.processes("spare")[0]

	held := e.holdRequest("victim.test", origin)
	killProcess(t, worker.PID)
	if text := held.client.rest(); text != "" {
		t.Errorf("the request in flight got %q", text)
	}
	e.holdRequest("victim.test", origin).complete()
	if worker = e.successor(worker); worker.PID != spare.PID || worker.Restarts != 1 {
		t.Errorf("the worker is now %+v, and the spare was %+v", worker, spare)
	}
	e.comesToPrint("in_flight=1 latest=[victim:origin]")

	// A frozen spare is passed over.
	freezeProcess(t, e.successor(spare).PID)
	killProcess(t, worker.PID)
	e.holdRequest("victim.test", origin).complete()

	flow.stop()
	if r := lasting.ask(bystander+".test", "/"); r.Text != bystander {
		t.Errorf("the bystander's connection got %q", r.Text)
	}
}

func TestNodeSteersAroundAFrozenWorker(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	served := map[string]int{}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		served[r.URL.Path]++
		fmt.Fprint(w, r.URL.Path)
	}))
	t.Cleanup(origin.Close)
	e := startEdge(t, proxying("a", origin.URL))
	e.wholeTree()
	sent := 0
	// Reading to the end shows that a copy in the frozen worker's queue holds back no FIN.
	post := func() {
		sent++
		path := "/" + strconv.Itoa(sent)
		for _, conn := range []*rawConn{rawDial(t, e.HTTP), rawDialTLS(t, e.HTTPS, e.tlsConfig("a.test"))} {
			path += "x"
			conn.send("POST " + path + " HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			if text := conn.rest(); !strings.HasSuffix(text, "\r\n\r\n"+path) {
				t.Fatalf("POST %s: %q", path, text)
			}
			_ = conn.Close()
		}
	}
	// Each is frozen in turn, so the first has gone through its stale offers by the end.
	for _, index := range e.shard("a.test") {
		worker, before := e.processes("worker")[index], e.ingressCount("taken_back")
		freezeProcess(t, worker.PID)
		testkit.Eventually(t, "an offer is taken back", func() bool { post(); return e.ingressCount("taken_back") > before })
		for range 5 {
			post()
		}
		_ = syscall.Kill(worker.PID, syscall.SIGCONT) // the supervisor may have replaced it
	}
	mu.Lock()
	defer mu.Unlock()
	if len(served) != 2*sent || slices.Max(slices.Collect(maps.Values(served))) != 1 {
		t.Errorf("%d requests were sent, and the origin saw %v", 2*sent, served)
	}
}

func TestNodeServesThroughTheLossOfAnyService(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a"))
	for _, p := range e.wholeTree() {
		if p.Role == "supervisor" || p.Role == "worker" || p.Role == "taster" {
			continue
		}
		freezeProcess(t, p.PID)
		flow := e.startTraffic("a.test", "a")
		if p.Role != "ingress" { // which the supervisor kills
			killProcess(t, p.PID)
		}
		if next := e.successor(p); next.Restarts != 1 {
			t.Errorf("after one death: %+v", next)
		}
		flow.stop()
		e.apply(saying("b", fmt.Sprint(p)))
		e.says("b.test", fmt.Sprint(p))
	}
}

func TestNodeServesOnAloneAndIsTakenOver(t *testing.T) {
	t.Parallel()
	origin := newRawOrigin(t)
	e := startEdge(t, crowd()+proxying("slow", origin.URL), anyPorts...)
	flow, held := e.startTraffic("t0.test", "t0"), e.holdRequest("slow.test", origin)
	for _, p := range e.wholeTree() {
		if p.Role == "supervisor" || p.Role == "control" || p.Role == "agent" {
			killProcess(t, p.PID)
		}
	}
	for i := range crowdSize {
		e.says(crowdName(i)+".test", crowdName(i)) // none but the first has been loaded
	}

	// The same flags again: the ports stay only if the listeners themselves are passed on.
	takeOver := func() (oldSet chan struct{}) {
		next := newEdge(t, anyPorts...)
		next.Data, next.Tenants = e.Data, e.Tenants
		next.start()
		if next.HTTP != e.HTTP || next.HTTPS != e.HTTPS {
			t.Fatalf("the listeners moved from %s and %s to %s and %s", e.HTTP, e.HTTPS, next.HTTP, next.HTTPS)
		}
		oldSet, e = e.Silent, next
		return oldSet
	}
	oldSet := takeOver()
	e.wholeTree()
	flow.flows()
	held.complete()
	testkit.Receive(t, "the end of the old processes", oldSet)

	// This time the old control and agent are still alive.
	killProcess(t, e.Cmd.Process.Pid)
	testkit.Receive(t, "the end of the old processes", takeOver())
	e.apply(saying("new", "new"))
	e.says("new.test", "new")
	flow.stop()
}
