package e2e

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// gatekeeper is an origin, of HTTP/1 and h2c, that notes who asks it for each path.
type gatekeeper struct {
	*httptest.Server
	mu sync.Mutex
	// ids holds, by path, what each request had in any field like X-Edge-Id.
	ids     map[string]map[string]bool
	sources map[string]bool
}

func newGatekeeper(t *testing.T) *gatekeeper {
	g := &gatekeeper{ids: map[string]map[string]bool{}, sources: map[string]bool{}}
	g.Server = httptest.NewUnstartedServer(g)
	g.Config.Protocols = new(http.Protocols)
	g.Config.Protocols.SetHTTP1(true)
	g.Config.Protocols.SetUnencryptedHTTP2(true)
	g.Start()
	t.Cleanup(g.Close)
	return g
}

func (g *gatekeeper) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	var ids []string
	for _, header := range []http.Header{r.Header, r.Trailer} {
		for name, values := range header {
			if strings.Contains(strings.ToLower(name), "edge") {
				ids = append(ids, values...)
			}
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ids[r.URL.Path] == nil {
		g.ids[r.URL.Path] = map[string]bool{}
	}
	source, _, _ := net.SplitHostPort(r.RemoteAddr)
	g.ids[r.URL.Path][strings.Join(ids, "+")], g.sources[source] = true, true
	w.Header().Set("X-Edge-Id", r.Header.Get("X-Edge-Id"))
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"1"`)
	if r.URL.Path == "/guarded" {
		w.WriteHeader(http.StatusForbidden)
	}
}

// saw reports whether a path's requests have had exactly these ids.
func (g *gatekeeper) saw(path string, ids ...string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Equal(slices.Sorted(maps.Keys(g.ids[path])), slices.Sorted(slices.Values(ids)))
}

func TestEgress(t *testing.T) {
	t.Parallel()
	origin := newGatekeeper(t)
	_, port, _ := net.SplitHostPort(origin.Listener.Addr().String())
	var last atomic.Uint32
	last.Store(1)
	named := func(name, fields string) string {
		return fmt.Sprintf("---\n{name: %[1]s, domains: %[1]s.test, origins: 'http://app.origin.test:%s', %s}\n", name, port, fields)
	}
	probed := func(name, probe, egress string) string {
		return fmt.Sprintf("---\n{name: %[1]s, domains: %[1]s.test, origin_groups: {web: {origins: 'http://app.origin.test:%s', probe: {path: %s, interval: 100ms}}}, egress: {%s}}\n",
			name, port, probe, egress)
	}
	sharer := func(name string) string {
		return groupTenant(name, "origins: ['http://a.origin.test:%s', 'http://b.origin.test:%[1]s'], probe: {path: /guarded, interval: 1h}", port)
	}
	e := newEdge(t, "--workers", "1", "--shard-size", "1", "--resolver", serveOriginNames(t, &last), "--trusted-proxies", "127.0.0.1")
	e.Env = []string{"BULKHEAD_EGRESS_IP=127.0.0.8/31, 127.0.0.12"}
	e.write("tenants.yaml", groupTenant("grpc", "origins: 'h2c://127.0.0.1:%s'", port)+named("cached", "routes: {cache: true}")+
		named("ruled", `routes: {rule_sets: pose}, rule_sets: {pose: {then: [{request_header: {set: x_edge_id, value: forged}},
			{request_header: {append: X-Edge-Id, value: forged}}, {response_header: {set: X-Leak, value: "{http_req_header_X-Edge-Id}{http_resp_header_X-Edge-Id}"}}]}}`)+
		sharer("left")+sharer("right")+probed("one", "/up", "id_version: 1")+probed("two", "/up", "id_version: 1")+probed("barred", "/barred", "deny: 127.0.0.0/8"))
	e.start()
	e.apply(named("shop", ""))
	operator := accessHolder{e, operatorToken}
	idOf := func(args ...string) string {
		return strings.TrimSpace(operator.want(0, "", append([]string{"edge-id"}, args...)...))
	}
	shop, c := idOf("shop"), rawDial(t, e.HTTP)
	carries := func(host, path string, ids ...string) {
		t.Helper()
		if r := c.ask(host, path); r.StatusCode != 200 || !origin.saw(path, ids...) || ids[0] != "" && strings.Contains(fmt.Sprint(r.Header), ids[0]) {
			t.Errorf("%s%s: %s %v; want the origin alone to get %v", host, path, r.Status, r.Header, ids)
		}
	}

	// Every request has its own tenant's id, and no other.
	carries("shop.test\r\nX-EDGE-ID: a\r\nx_edge_id: b\r\nX.Edge.Id: c\r\nConnection: X-Edge-Id", "/forged", shop)
	carries("shop.test\r\nConnection: Upgrade\r\nUpgrade: websocket", "/socket", shop)
	carries("grpc.test\r\nX-Edge-Id: a", "/h2", idOf("grpc"))
	carries("ruled.test", "/ruled", idOf("ruled"))
	for range 2 {
		carries("cached.test", "/cached", idOf("cached"))
	}
	c.send("POST /trailer HTTP/1.1\r\nHost: shop.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX-Edge-Id: a\r\n\r\nTRACE /trace HTTP/1.1\r\nHost: shop.test\r\n\r\n")
	if post, trace := c.reply(), c.reply(); post.StatusCode != 200 || trace.StatusCode != 200 || !origin.saw("/trailer", shop) || !origin.saw("/trace", "") {
		t.Error("a trailer passed, or a TRACE had the id")
	}
	checkEdgeError(t, c.ask("barred.test", "/barred"), 502, "destination_ip_prohibited")
	one, two := idOf("one"), idOf("two")
	carries("one.test", "/one", one)
	carries("two.test", "/two", two)
	testkit.Eventually(t, "each tenant has its own probe, and one is refused", func() bool {
		return origin.saw("/up", one, two) && strings.Contains(e.Output.String(), "refused by 127.0.0.0/8 in egress.deny")
	})
	checkSame(t, "the barred tenant's origin is left alone", origin.saw("/barred"), true)

	left, right := idOf("left"), idOf("right")
	testkit.Eventually(t, "tenants whose shared probe is turned away have their own", func() bool {
		carries("left.test", "/left", left)
		carries("right.test", "/right", right)
		return origin.saw("/guarded", left, right)
	})

	// Only the owner learns it, and can change it.
	owner := operator.create("--tenant", "shop")
	owner.want(0, shop, "edge-id", "shop")
	owner.want(1, "alone", "edge-id", "ruled")
	operator.create("--scope", "read-only").want(1, "read-only", "edge-id", "shop")
	next := idOf("shop", "--next")
	e.apply(named("shop", "egress: {id_version: 2, allow: '*.origin.test'}, limits: {egress: 127.0.0.0/8}"))
	carries("shop.test", "/changed", next)

	// A tighter list holds at once, over open connections, and no gate lifts it.
	e.apply(named("shop", "limits: {egress: 127.0.0.0/8, egress_deny: 127.0.0.1}"))
	for range 30 {
		checkEdgeError(t, c.ask("shop.test", "/"), 502, "destination_ip_prohibited")
	}
	operator.want(0, "refused by 127.0.0.1 in limits.egress_deny", "status", "shop")
	owner.want(1, "only the operator", "apply", accessFile(t, named("shop", "limits: {egress: 127.0.0.0/8}")))
	owner.want(0, "live", "apply", accessFile(t, named("shop", "egress: {allow: 127.0.0.1}")))
	checkEdgeError(t, c.ask("shop.test", "/"), 502, "destination_ip_prohibited")
	operator.want(1, "shop.yaml:2:", "check", accessFile(t, named("shop", "egress: {deny: APP.origin.test.}")))

	operator.want(0, "deleted", "delete", "shop")
	e.apply(named("shop", "limits: {egress: 127.0.0.0/8}"))
	later := idOf("shop")
	checkSame(t, "a later tenant of the name has the same id", later == shop, false)
	carries("shop.test", "/later", later)

	operator.want(0, "reaches origins from 127.0.0.8/31, 127.0.0.12/32", "status")
	testkit.Eventually(t, "connections have come from the whole pool alone", func() bool {
		origin.mu.Lock()
		defer origin.mu.Unlock()
		return fmt.Sprint(slices.Sorted(maps.Keys(origin.sources))) == "[127.0.0.12 127.0.0.8 127.0.0.9]"
	})
	checkSame(t, "a list was rolled back", strings.Contains(e.Output.String(), "reverted"), false)
	checkSame(t, "the log has an id", strings.Contains(e.Output.String(), shop), false)
	run := append([]string{"run", "--data", t.TempDir()}, anyPorts...)
	operator.want(1, "cannot connect from 127.255.255.255", append(run, "--egress-ip", "127.255.255.255")...)
	operator.want(2, "256 addresses in all", append(run, "--egress-ip", "127.0.0.0/8")...)
}
