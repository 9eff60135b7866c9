package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (e *edge) overrides(want string, args ...string) {
	e.t.Helper()
	if text, status := e.cli(args...); status != 0 || !strings.Contains(text, want) {
		e.t.Fatalf("%v: status %d, and no %q in:\n%s", args, status, want, text)
	}
}

func (e *edge) shownQuarantined(host string) bool {
	var place wire.Placement
	e.read("/v1/where/"+host, &place)
	return place.Quarantined
}

func (e *edge) openIncidentsOf(tenant string) []wire.Incident {
	var page wire.IncidentPage
	e.read("/v1/incidents?open=true&tenant="+tenant, &page)
	return page.Items
}

func TestOperatorHearsOfAQuarantine(t *testing.T) {
	t.Parallel()
	events := make(chan wire.Event, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event wire.Event
		if json.NewDecoder(r.Body).Decode(&event) == nil && event.Tenant == "shop" {
			events <- event
		}
	}))
	t.Cleanup(receiver.Close)
	e := startEdge(t, saying("shop", "hello"), "--workers", "2", "--webhook", receiver.URL+"/hush")

	e.overrides("quarantined on node local", "quarantine", "shop", "--reason", "abuse")
	same(t, "shop is quarantined", e.shownQuarantined("shop.test"), true)
	same(t, "its open incidents", len(e.openIncidentsOf("shop")), 1)
	e.says("shop.test", "hello")
	e.overrides("abuse", "status")
	same(t, "the first event", testkit.Receive(t, "an event", events).Type, wire.IncidentOpened)
	for _, p := range slices.Concat(e.processes("worker"), e.processes("agent")) {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		same(t, "the URL has reached a process or the log", strings.Contains(string(environment)+e.Output.String(), "hush"), false)
	}

	e.overrides("released on node local", "release", "shop")
	same(t, "shop is quarantined", e.shownQuarantined("shop.test"), false)
	same(t, "the second event", testkit.Receive(t, "an event", events).Type, wire.IncidentEnded)
	e.overrides("released on node local", "release", "shop")
}

func TestAHoldOutlastsRestartsWithControlDown(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node := f.addNode("n0", 0)
	f.apply(saying("shop", "hello"))
	f.overrides("quarantined on node n0", "quarantine", "shop")
	same(t, "control's open incidents", len(f.openIncidentsOf("shop")), 1)

	f.killGroup()
	node.killGroup()
	node.start()
	testkit.Eventually(t, "the node holds shop by itself", func() bool { return node.shownQuarantined("shop.test") })
	same(t, "the node's open incidents", len(node.openIncidentsOf("shop")), 1)
	node.overrides("quarantined", "status")

	f.start()
	f.overrides("released on node n0", "release", "shop")
	same(t, "shop is quarantined", node.shownQuarantined("shop.test"), false)
	testkit.Eventually(t, "no incident is open", func() bool { return len(f.openIncidentsOf("shop")) == 0 })
}
