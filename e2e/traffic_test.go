package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// countedTenant takes a good origin, one that refuses, and the answer of /ping.
const countedTenant = `
name: shop
domains: shop.test
origin_groups:
  web: {origins: [%[1]s], probe: {path: /up, interval: 1s, samples: 1}}
  plain: {origins: [%[1]s]}
  broken: {origins: [%[2]s, {url: "%[2]s", host_header: other.test}]}
routes:
  - {paths: /*, origin_group: web}
  - {paths: /cached, origin_group: plain, cache: true}
  - {paths: /broken, origin_group: broken}
  - {paths: /ping, respond: {body: %[3]s}}
waf:
  rules: [{name: no-admin, when: [{field: path, begins_with: /admin}], do: block}]
`

func apiClient(t *testing.T, address, token string) *wire.Client {
	client, err := wire.NewClient(address, token)
	testkit.Check(t, err)
	t.Cleanup(client.Close)
	return client
}

// awaitTraffic waits until the shop has had at least so many requests, and returns its sums.
func awaitTraffic(t *testing.T, api *wire.Client, requests uint64) (total wire.TrafficCounts) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("control has ", requests, " requests"), func() bool {
		traffic, err := api.Traffic(t.Context(), "shop", "")
		if err == nil {
			total = traffic.Total
		}
		return total.Requests >= requests
	})
	checkSame(t, "the requests", total.Requests, requests)
	return total
}

func TestTraffic(t *testing.T) {
	t.Parallel()
	small := []string{"--workers", "1", "--shard-size", "1"}
	e := startEdge(t, "", append(small, "--bake", "0s")...)
	far := (&fleet{edge: e, Controls: []*edge{e}}).addNode("far", 0, small...)
	web, refusing := newWitness(t, "web"), refusingOrigin(t)
	e.apply(fmt.Sprintf(countedTenant, web.URL, refusing, "one"))
	operator := accessHolder{e, operatorToken}
	owner := operator.create("--tenant", "shop")
	api := apiClient(t, e.Admin, owner.token)

	var sent uint64
	var blocked reply
	for _, node := range []*edge{e, far} {
		for _, path := range []string{"/", "/?status=404", "/?status=500", "/broken", "/cached?cache=max-age=99", "/cached?cache=max-age=99", "/admin/<b>?secret=1"} {
			blocked = node.get("http://shop.test" + path)
			sent += uint64(len(blocked.Text))
		}
	}
	// What the first version has counted outlasts it.
	e.apply(fmt.Sprintf(countedTenant, web.URL, refusing, "two"))
	checkSame(t, "the answer", e.get("http://shop.test/ping").Text, "two")

	t.Run("counts", func(t *testing.T) {
		got := awaitTraffic(t, api, 15)
		if got.P50MS <= 0 || got.P99MS < got.P50MS {
			t.Errorf("the latencies are %+v", got)
		}
		got.P50MS, got.P95MS, got.P99MS = 0, 0, 0
		checkSame(t, "the sums", got, wire.TrafficCounts{
			Requests: 15, BytesOut: sent + 3, Edge4xx: 2, Origin4xx: 2, Edge5xx: 2, Origin5xx: 2, CacheHits: 2, CacheMisses: 2, Blocked: 2,
		})
		if _, err := api.Traffic(t.Context(), "shop", "2h"); err == nil || !strings.Contains(err.Error(), "use 15m, 1h, 6h or 24h") {
			t.Errorf("a wrong range: %v", err)
		}
		testkit.Eventually(t, "the shop leads", func() bool {
			leaders, err := apiClient(t, e.Admin, operatorToken).TrafficLeaders(t.Context(), 0)
			return err == nil && slices.Equal(leaders.Failing, []wire.TenantTraffic{{Tenant: "shop", Requests: 15, Failed: 4}})
		})
	})

	t.Run("blocks", func(t *testing.T) {
		got, err := api.Blocks(t.Context(), "shop", "24h")
		if err != nil || !slices.Equal(got.Rules, []wire.RuleCount{{Rule: "no-admin", Requests: 2}}) || len(got.Latest) != 2 {
			t.Fatalf("got %+v, %v", got, err)
		}
		b := got.Latest[0]
		checkSame(t, "the latest", fmt.Sprintln(b.Node, b.Verdict, b.Rule, b.Host, b.Path, b.RequestID, strings.HasPrefix(b.Client, "127.")),
			fmt.Sprintln("far blocked no-admin shop.test /admin/%3Cb%3E", blocked.Header.Get("X-Request-Id"), true))
	})

	t.Run("origins", func(t *testing.T) {
		await := func(group string, state wire.OriginState, lastError string) (view wire.OriginView) {
			t.Helper()
			testkit.Eventually(t, group+" is "+string(state)+" on both nodes", func() bool {
				far.get("http://shop.test/broken")
				list, err := api.Origins(t.Context(), "shop")
				return err == nil && slices.ContainsFunc(list.Items, func(o wire.OriginHealth) bool {
					view = o.Nodes[0]
					return o.Group == group && len(o.Nodes) == 2 && view.State == state && strings.Contains(view.LastError, lastError)
				})
			})
			return view
		}
		if view := await("broken", wire.OriginEjected, "connection_refused"); view.Failures == 0 || view.Ejections == 0 {
			t.Errorf("got %+v", view)
		}
		await("web", wire.OriginHealthy, "")
		await("plain", wire.OriginHealthy, "")
		web.Sick.Store(true)
		await("web", wire.OriginDown, "probe: status 204")
	})

	t.Run("console", func(t *testing.T) {
		b := openConsole(t, e, owner.token)
		b.awaitText("#traffic-glance", "2 origin")
		b.submit("#traffic-glance a")
		b.awaitText("#plot-cache", "Hits")
		b.submit(`.range a[href="?range=24h"]`)
		b.awaitText(".range", "steps of 15 min")
		b.shot("traffic")
		b.open("/console/tenants/shop/origins")
		b.awaitText("#group-web", "probe: status 204")
		b.shot("origins")
		b.open("/console/tenants/shop/firewall")
		e.get("http://shop.test/admin/live")
		b.awaitText("#firewall-latest", "GET /admin/live")
		b.shot("firewall")
	})

	t.Run("a new life", func(t *testing.T) {
		operator.want(0, "", "delete", "shop")
		if _, err := api.Traffic(t.Context(), "shop", ""); !wire.IsStatus(err, http.StatusNotFound) {
			t.Errorf("of a deleted tenant: %v", err)
		}
		e.apply(fmt.Sprintf(countedTenant, web.URL, refusing, "three"))
		far.get("http://shop.test/ping")
		awaitTraffic(t, api, 1)
		blocks, err := api.Blocks(t.Context(), "shop", "")
		testkit.Check(t, err)
		origins, err := api.Origins(t.Context(), "shop")
		if err != nil || len(blocks.Latest) > 0 || slices.ContainsFunc(origins.Items, func(o wire.OriginHealth) bool { return o.Nodes[0].Failures > 0 }) {
			t.Errorf("got %+v, %+v, %v", blocks, origins, err)
		}
	})
}

func TestTrafficOutlivesAControlAndAWorker(t *testing.T) {
	t.Parallel()
	f := startFleet(t, testkit.Postgres(t))
	api := apiClient(t, f.addControl().Admin, operatorToken)
	node := f.addNode("n0", 0, "--workers", "1", "--shard-size", "1")
	f.apply("{name: shop, domains: shop.test, routes: {respond: {body: ok}}}")
	node.get("http://shop.test/")
	awaitTraffic(t, api, 1)

	worker := node.processes("worker")[0].PID
	testkit.Check(t, syscall.Kill(worker, syscall.SIGKILL))
	testkit.Check(t, f.Cmd.Process.Kill())
	testkit.Eventually(t, "the worker is replaced", func() bool {
		return slices.ContainsFunc(node.processes("worker"), func(p wire.Process) bool { return p.PID != worker && p.PID != 0 })
	})
	node.get("http://shop.test/")
	awaitTraffic(t, api, 2)
}

func TestTrafficOutlivesAStopOfRun(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "{name: shop, domains: shop.test, routes: {respond: {body: ok}}}", "--workers", "1", "--shard-size", "1")
	e.get("http://shop.test/")
	testkit.Check(t, e.Cmd.Process.Signal(syscall.SIGTERM))
	testkit.Receive(t, "the edge has ended", e.Silent)
	e.start()
	awaitTraffic(t, apiClient(t, e.Admin, operatorToken), 1)
}
