package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// shieldFaulty is a tenant that says a text, and has a fault at /boom.
func shieldFaulty(name, text, fault string) string {
	return fmt.Sprintf("---\n{name: %s, domains: [%[1]s.test], routes: [{respond: {body: %s}}, {paths: /boom, fault: %s}]}\n", name, text, fault)
}

// shieldProvoke keeps asking for a tenant's /boom.
func (e *edge) shieldProvoke(name string) (stop func()) {
	client, done := e.client(false), make(chan struct{})
	client.Timeout = 300 * time.Millisecond
	var clients sync.WaitGroup
	clients.Go(func() {
		for pace := time.Tick(100 * time.Millisecond); ; {
			_, _ = fetchText(client, "http://"+name+".test/boom") // its worker dies
			client.CloseIdleConnections()
			select {
			case <-done:
				return
			case <-pace:
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); clients.Wait() })
	e.t.Cleanup(stop)
	return stop
}

func (e *edge) shieldAwaitQuarantine(name string, want bool) {
	e.t.Helper()
	testkit.Eventually(e.t, fmt.Sprint(name, " is quarantined: ", want), func() bool {
		var place wire.Placement
		e.read("/v1/where/"+name+".test", &place)
		return place.Quarantined == want && (place.Cells > 0) == want
	})
}

// Only one bystander has an earlier version, which makes it the likeliest by timing.
func TestShieldLeavesACrashingRouteToTheGuard(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"crash", "crash_in_child"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			tenants, names := shieldFaulty("shop", "healthy", fault), []string{}
			for i := range 100 {
				tenants, names = tenants+saying(crowdName(i), "first"), append(names, crowdName(i))
			}
			e := startEdge(t, tenants, "--workers", "2", "--allow-faults", "--soak", "4s")
			e.apply(saying("t0", "changed"))
			for _, name := range names {
				e.answerAt(name + ".test")
			}
			e.shieldLoad(names...)
			stop := e.shieldProvoke("shop")
			e.shieldAwaitQuarantine("shop", true)
			stop()
			e.shieldAwait("shop", "healthy")
			// A release under suspicion does not soak.
			testkit.Eventually(t, "the change is the last known good", func() bool {
				var nodes wire.NodeList
				if e.read("/v1/nodes", &nodes); strings.Contains(fmt.Sprint(nodes), "the shield has yet") {
					t.Fatalf("a release is held: %v", nodes)
				}
				return e.shieldSoaked("t0")
			})
			e.says("t0.test", "changed")
			e.shieldActedOn()
		})
	}
}

func TestShieldRevertsAChangeThatBringsACrashingRoute(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"crash", "crash_in_child"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			e := startEdge(t, crowd()+saying("shop", "sound"), "--workers", "2", "--allow-faults")
			e.apply(shieldFaulty("shop", "poisoned", fault) + saying("t0", "changed"))
			e.shieldLoad(shieldCrowd()...)
			e.shieldProvoke("shop")
			e.shieldRolledBack("shop", "poisoned")
			e.shieldAwait("shop", "sound")
			e.shieldAwait("t0", "changed")
			e.shieldActedOn("shop")
		})
	}
}

func TestARouteFaultNeedsTheFlag(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("shop", "sound"))
	answer := e.api(http.MethodPut, "/v1/tenants/shop", `{"domains": ["shop.test"], "routes": [{"fault": "crash"}]}`)
	same(t, "the status", answer.StatusCode, http.StatusAccepted)
	e.comesToPrint("--allow-faults")
	e.says("shop.test", "sound")
}

// Two hangs take longer than the bake.
func TestShieldKeepsASuspectsChangeInItsStage(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "", "--bake", "1500ms")
	nodes := f.addStages(2, "--allow-faults", "--workers", "1", "--shard-size", "1")
	f.apply(saying("shop", "sound"))
	var change sync.WaitGroup
	defer change.Wait()
	change.Go(func() {
		if text, status := f.cli("apply", f.tenantFile(shieldFaulty("shop", "poisoned", "hang"))); status != 1 || !strings.Contains(text, "stage 0") {
			t.Errorf("status %d, want 1 and the canary's word:\n%s", status, text)
		}
	})
	nodes[0].shieldAwait("shop", "poisoned")
	nodes[0].shieldProvoke("shop")
	change.Wait()
	nodes[1].says("shop.test", "sound")
}
