package cli

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestDrain(t *testing.T) {
	data, began, ctx := t.TempDir(), time.Now(), t.Context()
	var passed atomic.Int64
	service, err := control.Open(ctx, control.Options{
		Data: data, Settled: true, Logger: slog.New(slog.DiscardHandler), Now: func() time.Time { return began.Add(time.Duration(passed.Load())) },
	})
	testkit.Check(t, err)
	server := httptest.NewServer(api.New(service, api.Options{}))
	t.Cleanup(func() { server.Close(); _ = service.Close() })
	t.Setenv("BULKHEAD_ADMIN", server.URL)
	t.Setenv("BULKHEAD_DATA", data)
	t.Setenv("BULKHEAD_TOKEN", "")
	join := func(name, site string) {
		testkit.Check(t, service.Report(ctx, name, wire.Report{NodeInfo: wire.NodeInfo{Site: site, PublicIP: "127.0.0.2"}}))
	}
	join("ams-1", "amsterdam")
	join("fra", "fra")

	invoke(t, 0, "drain").prints("Nothing is drained")
	invoke(t, 1, "drain", "").warns("no node or site is named")
	invoke(t, 1, "drain", "--undo").warns("no node or site is named")
	invoke(t, 1, "drain", "amsterdan").warns(`did you mean "amsterdam"?`)
	invoke(t, 1, "drain", "site/ams-1").warns(`there is no site "ams-1"`)
	invoke(t, 1, "drain", "fra").warns("node/fra or site/fra")
	invoke(t, 0, "drain", "amsterdam").prints("site amsterdam: drained (1 node: ams-1)").warns("no DNS server")
	invoke(t, 0, "drain", "amsterdam", "--json").prints(`"changed": false`, `"steered": false`)
	join("ams-2", "amsterdam")
	invoke(t, 0, "drain").prints("site/amsterdam", "2 nodes: ams-1, ams-2")
	invoke(t, 0, "drain", "ams-2", "--undo").prints("no drain of its own").warns("still covers 1 node: ams-2")
	testkit.Check(t, service.Report(ctx, "six", wire.Report{NodeInfo: wire.NodeInfo{PublicIP: "::1"}}))
	invoke(t, 1, "drain", "six").warns("no healthy node")
	invoke(t, 1, "drain", "node/fra").warns("no healthy node", "--yes")
	invoke(t, 0, "drain", "node/fra", "--yes").warns("No healthy node is left")
	invoke(t, 0, "drain", "fra", "--undo").prints("node fra: no longer drained")
	invoke(t, 0, "audit").prints("undrain", "site/amsterdam")

	request := wire.FleetRequest{Server: "ns1", SteeringState: wire.SteeringState{
		Domain: "edge.example.net", TTL: time.Millisecond, Down: []string{"ams-2"}, Sites: []wire.SiteState{{Name: "fra", Nodes: 1, Healthy: 1, Load: 1.25, Shed: 0.3}},
	}}
	poll := func() {
		fleet, err := service.SteeringFleet(context.Background(), request, 0)
		testkit.Check(t, err)
		request.Tag = fleet.Tag
	}
	hasAll := func() bool {
		poll()
		view, _ := service.Steering(ctx)
		change, _ := service.Drain(ctx, wire.DrainRequest{DrainTarget: wire.DrainTarget{Name: "amsterdam"}})
		return len(view.DNSServers) == 1 && view.DNSServers[0].Applied == change.Seq
	}
	testkit.Eventually(t, "the server has the fleet", hasAll)
	invoke(t, 0, "status").prints("ns1", "live, drained", "125%", "30%", "1 node: ams-2", "earlier release", "site/amsterdam")
	invoke(t, 1, "drain", "ams-1", "--timeout", "0s").warns("has not reached 1 DNS server: ns1")
	invoke(t, 0, "drain", "ams-1", "--no-wait").prints("already drained")
	testkit.Eventually(t, "the server has the drain", hasAll)
	invoke(t, 0, "drain", "ams-1").prints("new clients go elsewhere")

	passed.Add(int64(time.Minute))
	invoke(t, 1, "drain", "ams-2", "--timeout", "0s").warns("out of touch with 1 DNS server: ns1")
	invoke(t, 0, "forget", "ams-2", "--yes")
	if view, err := service.Steering(ctx); err != nil || len(view.Items) != 2 {
		t.Errorf("after a node was forgotten, the drains are %+v (%v)", view.Items, err)
	}
}
