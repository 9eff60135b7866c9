package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// A connection stays with one worker, whose turns and ejections are its own. So
// these tests count on one connection.
func TestOriginChoice(t *testing.T) {
	t.Parallel()
	a, b, flaky, rude := newWitness(t, "a"), newWitness(t, "b"), newWitness(t, "flaky"), newWitness(t, "rude")
	rude.Rude.Store(true)
	dead, silent, halting := refusingOrigin(t), newRawOrigin(t), newRawOrigin(t)
	const thenB = "origins: [%q, {url: %q, priority: 2}]"
	e := startEdge(t,
		groupTenant("weights", "origins: [{url: %q, weight: 3}, {url: %q, weight: 7}, {url: %q, enabled: false}, {url: %q, priority: 2}]", a.URL, b.URL, flaky.URL, rude.URL)+
			groupTenant("zoned", "origins: [{url: %q, zone: west}, {url: %q, zone: east}]", a.URL, b.URL)+
			groupTenant("cut-off", "origins: [%q, {url: %q, zone: east}, {url: %q, zone: east, priority: 2}]", a.URL, dead, b.URL)+
			groupTenant("sticky", "affinity: true, origins: [%q, %q]", a.URL, flaky.URL)+
			groupTenant("failover", thenB, dead, b.URL)+
			groupTenant("once", thenB+", retries: 0", dead, b.URL)+
			groupTenant("ejects", thenB, a.URL, b.URL)+groupTenant("bystander", thenB, a.URL, b.URL)+
			groupTenant("rude", thenB, rude.URL, b.URL)+
			groupTenant("limited", "retries: 1, origins: [%[1]q, {url: %[1]q, host_header: second}, {url: %q, priority: 2}]", rude.URL, b.URL)+
			groupTenant("dead", "origins: %q", dead)+
			groupTenant("slow", thenB+", timeout: 100ms", silent.URL, b.URL)+
			groupTenant("halting", thenB+", idle_timeout: 100ms", halting.URL, b.URL)+
			groupTenant("upload", thenB, rude.URL, b.URL)+
			groupTenant("mute", "origins: %q, connect_timeout: 100ms", strings.Replace(newRawOrigin(t).URL, "http", "https", 1)),
		"--workers", "2", "--shard-size", "2", "--zone", "East")

	t.Run("the node's zone, and then the rest of that priority", func(t *testing.T) {
		checkSame(t, "turns", rawDial(t, e.HTTP).tally("zoned.test", 4), "map[b:4]")
		checkSame(t, "turns with its own dead", rawDial(t, e.HTTP).tally("cut-off.test", 4), "map[a:4]")
	})

	t.Run("weight within the first priority", func(t *testing.T) {
		checkSame(t, "turns", rawDial(t, e.HTTP).tally("weights.test", 50), "map[a:15 b:35]")
	})

	t.Run("a refused request goes to the next origin, whatever it is", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		c.send("POST / HTTP/1.1\r\nHost: failover.test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
		seen := sighted(t, c.reply())
		checkSame(t, "the upload", fmt.Sprint(seen.Origin, seen.BodyBytes), "b2")
	})

	t.Run("without retries, one request finds the origin dead", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		checkEdgeError(t, c.ask("once.test", "/"), 502, "connection_refused")
		checkSame(t, "the next", c.sight("once.test", "/").Origin, "b")
	})

	t.Run("ejection is for one tenant, and ends", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		for range 3 {
			checkSame(t, "an origin's own 503 is from", c.sight("ejects.test", "/?status=503").Origin, "a")
		}
		checkSame(t, "the next", c.sight("ejects.test", "/").Origin, "b")
		checkSame(t, "another tenant's", c.sight("bystander.test", "/").Origin, "a")
		testkit.Eventually(t, "the origin is back", func() bool { return c.sight("ejects.test", "/").Origin == "a" })
	})

	t.Run("a request that may have arrived is repeated only if idempotent", func(t *testing.T) {
		c, before := rawDial(t, e.HTTP), b.Requests.Load()
		c.send("POST / HTTP/1.1\r\nHost: rude.test\r\nContent-Length: 2\r\n\r\nhi")
		checkEdgeError(t, c.reply(), 502, "connection_terminated")
		checkEdgeError(t, rawDial(t, e.HTTP).ask("limited.test", "/"), 502, "connection_terminated")
		c = rawDial(t, e.HTTP) // a streamed body is gone once it is sent
		c.send("PUT / HTTP/1.1\r\nHost: upload.test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
		checkEdgeError(t, c.reply(), 502, "connection_terminated")
		checkSame(t, "attempts at the rude origin", rude.Requests.Load(), 4)
		checkSame(t, "attempts at the next", b.Requests.Load(), before)
		checkSame(t, "a GET", rawDial(t, e.HTTP).sight("rude.test", "/").Origin, "b")
	})

	t.Run("statuses", func(t *testing.T) {
		checkEdgeError(t, e.get("http://dead.test/"), 502, "connection_refused")
		checkEdgeError(t, e.get("http://slow.test/"), 504, "http_response_timeout")
		checkEdgeError(t, e.get("http://mute.test/"), 504, "connection_timeout")
	})

	t.Run("a body that stalls is cut short", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		c.send("GET / HTTP/1.1\r\nHost: halting.test\r\n\r\n")
		far := halting.accept(t)
		far.head()
		far.send("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf")
		c.head()
		checkSame(t, "the body", c.rest(), "half")
	})

	t.Run("affinity", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		checkSame(t, "cookies on a cacheable response", len(c.ask("sticky.test", "/?cache=max-age=60").Cookies()), 0)
		first := c.ask("sticky.test", "/")
		if len(first.Cookies()) != 1 || sighted(t, first).Origin != "flaky" {
			t.Fatalf("got %v and %s", first.Header, first.Text)
		}
		cookie := func(r reply) string {
			return "sticky.test\r\nCookie: a=b; " + r.Cookies()[0].Name + "=" + r.Cookies()[0].Value
		}
		testkit.Eventually(t, "both workers have followed the cookie", func() bool {
			r := rawDial(t, e.HTTP).ask(cookie(first), "/?cache=max-age=60")
			checkSame(t, "the session", fmt.Sprint(sighted(t, r).Origin, r.Cookies()), "flaky[]")
			series := e.scrape()
			return series["bulkhead_worker_connections{index=0}"] > 2 && series["bulkhead_worker_connections{index=1}"] > 2
		})
		if cookies := e.get("https://sticky.test/").Cookies(); len(cookies) != 2 || !cookies[1].Secure || cookies[1].SameSite != http.SameSiteNoneMode {
			t.Errorf("over HTTPS the cookies are %v", cookies)
		}
		flaky.Rude.Store(true)
		moved := c.ask(cookie(first), "/")
		flaky.Rude.Store(false)
		for range 3 {
			checkSame(t, "the session once its origin has failed", c.sight(cookie(moved), "/").Origin, "a")
		}
	})
}

const fastProbe = "probe: {path: /up, interval: 100ms, samples: 4, required: 3}"

func TestProbesSteer(t *testing.T) {
	t.Parallel()
	first, second, far, slow := newWitness(t, "first"), newWitness(t, "second"), newWitness(t, "far"), newWitness(t, "slow")
	far.ProbeDelay.Store(int64(400 * time.Millisecond))
	slow.ProbeDelay.Store(int64(1200 * time.Millisecond))
	const thenSecond = "origins: [%q, {url: %q, priority: 2}], "
	e := startEdge(t, groupTenant("health", thenSecond+fastProbe, first.URL, second.URL)+
		groupTenant("narrow", "origins: [%q, %q], latency_band: 100ms, "+fastProbe, far.URL, second.URL)+
		groupTenant("wide", "origins: [%q, %q], latency_band: 10s, "+fastProbe, far.URL, second.URL)+
		groupTenant("patient", thenSecond+"probe: {path: /up, interval: 30s, samples: 1}", slow.URL, second.URL)+
		groupTenant("hasty", "origins: %q, "+fastProbe, slow.URL))
	goesTo := func(host, want string) {
		t.Helper()
		c := rawDial(t, e.HTTP)
		testkit.Eventually(t, host+" goes to "+want, func() bool { return c.tally(host, 4) == want })
	}
	goesTo("patient.test", "map[slow:4]")
	goesTo("hasty.test", "map[slow:4]")

	goesTo("narrow.test", "map[second:4]")
	checkSame(t, "a wide band", rawDial(t, e.HTTP).tally("wide.test", 4), "map[far:2 second:2]")

	goesTo("health.test", "map[first:4]")
	before := first.Probes.Load()
	first.Sick.Store(true)
	goesTo("health.test", "map[second:4]")
	if took := first.Probes.Load() - before; took < 2 {
		t.Errorf("down after %d probes", took)
	}
	second.Sick.Store(true)
	goesTo("health.test", "map[first:2 second:2]")
	before = first.Probes.Load()
	first.Sick.Store(false)
	goesTo("health.test", "map[first:4]")
	if took := first.Probes.Load() - before; took < 3 {
		t.Errorf("back after %d probes", took)
	}

	second.Sick.Store(false)
	slow.awaitProbes(t, 2)
	checkSame(t, "a slow origin that a hasty tenant shares", rawDial(t, e.HTTP).tally("patient.test", 4), "map[slow:4]")
}

func TestProbesAreSentOnceAndOnlyWhileWanted(t *testing.T) {
	t.Parallel()
	shared, clock, unused, dropped, eased := newWitness(t, "shared"), newWitness(t, "clock"), newWitness(t, "unused"), newWitness(t, "dropped"), newWitness(t, "eased")
	probed := func(name string, w *witness) string { return groupTenant(name, "origins: %q, "+fastProbe, w.URL) }
	tenants := probed("clock", clock) + probed("unused", unused)
	const sharers = 12
	for i := range sharers {
		tenants += probed(fmt.Sprint("t", i), shared)
	}
	e := startEdge(t, tenants)
	e.apply(probed("dropped", dropped) + probed("eased", eased))
	began := time.Now()
	for _, name := range []string{"clock", "dropped", "eased"} {
		e.get("http://" + name + ".test/")
	}
	for i := range 2 * sharers {
		e.get(fmt.Sprintf("http://t%d.test/", i/2))
	}
	shared.awaitProbes(t, 10)
	if got, most := shared.Probes.Load(), int64(time.Since(began)/(100*time.Millisecond))+1; got > most {
		t.Errorf("%d probes in the time for %d", got, most)
	}

	dropped.awaitProbes(t, 1)
	eased.awaitProbes(t, 1)
	e.apply(groupTenant("dropped", "origins: %q", dropped.URL) + groupTenant("eased", "origins: %q, probe: {path: /up, interval: 1h}", eased.URL))
	testkit.Eventually(t, "the probes that were dropped and eased stop", func() bool {
		before := dropped.Probes.Load() + eased.Probes.Load()
		clock.awaitProbes(t, 6)
		return dropped.Probes.Load()+eased.Probes.Load() == before
	})
	checkSame(t, "connections for a tenant that is not in use", unused.Connections.Load(), 0)
}

func TestProbesFailASilentOriginAndOutliveTheAgent(t *testing.T) {
	t.Parallel()
	silent, well := newRawOrigin(t), newWitness(t, "well")
	e := startEdge(t, groupTenant("app", `origins: [%q, {url: %q, priority: 2, host_header: app.internal}], probe: {path: "/up?a", method: GET, interval: 100ms}`, well.URL, silent.URL))
	e.get("http://app.test/")
	probe := silent.accept(t).request()
	checkSame(t, "the probe", fmt.Sprint(probe.Method, " ", probe.Host, probe.RequestURI), "GET app.internal/up?a")
	testkit.Eventually(t, "the failure is logged", func() bool { return strings.Contains(e.Output.String(), "origin="+silent.URL) })

	testkit.Check(t, syscall.Kill(e.processes("agent")[0].PID, syscall.SIGKILL))
	well.awaitProbes(t, 3)
}
