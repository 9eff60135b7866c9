package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// scrape parses the metrics into values by name{label=value}. A histogram gives its count.
func (e *edge) scrape() map[string]float64 {
	e.t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(e.api(http.MethodGet, "/metrics", "").Text))
	testkit.Check(e.t, err)
	series := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			key := name
			for _, label := range m.GetLabel() {
				key += "{" + label.GetName() + "=" + label.GetValue() + "}"
			}
			series[key] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

// parseAccessLog decodes the lines that have ended.
func parseAccessLog(t *testing.T, text string) (entries []map[string]any) {
	t.Helper()
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		var entry map[string]any
		if err := json.Unmarshal([]byte(line), &entry); err != nil || strings.ToValidUTF8(line, "") != line {
			t.Fatalf("%v: %q", err, line)
		}
		entries = append(entries, entry)
	}
	return entries
}

// awaitLogged returns the entry for a reply.
func awaitLogged(t *testing.T, path string, r reply) (found map[string]any) {
	t.Helper()
	testkit.Eventually(t, "a "+r.Status+" is logged", func() bool {
		text, _ := os.ReadFile(path)
		for _, entry := range parseAccessLog(t, string(text)) {
			if entry["request_id"] == r.Header.Get("X-Request-Id") {
				found = entry
			}
		}
		return found != nil
	})
	return found
}

func TestAccessLog(t *testing.T) {
	t.Parallel()
	origin, dead, path := newWitness(t, "app"), refusingOrigin(t), filepath.Join(t.TempDir(), "access.log")
	e := startEdge(t, groupTenant("app", "origins: %q", origin.URL)+groupTenant("dead", "origins: %q", dead),
		"--access-log", path, "--trusted-proxies", "127.0.0.0/8")
	check := func(r reply, want map[string]any) {
		t.Helper()
		entry := awaitLogged(t, path, r)
		for key, value := range want {
			checkSame(t, key, fmt.Sprint(entry[key]), fmt.Sprint(value))
		}
	}
	c := rawDial(t, e.HTTP)
	c.send("POST /a%20b?token=secret HTTP/1.1\r\nHost: app.test\r\nAuthorization: Bearer secret\r\nCookie: id=secret\r\n" +
		"Referer: https://me:secret@from.test/@page#secret\r\nX-Forwarded-For: 192.0.2.9, 192.0.2.1, 127.0.0.5\r\nContent-Length: 6\r\n\r\nsecret")
	r := c.reply()
	check(r, map[string]any{
		"tenant": "app", "client_ip": "192.0.2.1", "peer": c.LocalAddr(), "method": "POST", "host": "app.test", "path": "/a%20b", "protocol": "HTTP/1.1",
		"status": 200, "bytes_in": 6, "bytes_out": len(r.Text), "route": "/*", "origin": origin.URL, "attempts": 1, "referer": "https://from.test/@page", "error": nil,
	})
	check(c.ask("app.test\r\nUser-Agent: \"}\\\t\xff\u2028\r\nReferer: /?secret", "/\"\\%22"), map[string]any{"user_agent": "\"}\\\t\ufffd\u2028", "path": "/\"\\%22"})
	check(c.ask("app.test\r\nUser-Agent: "+strings.Repeat("\xff", 7000), "/"+strings.Repeat(`"`, 7000)), map[string]any{"tenant": "app", "status": 200})
	check(c.ask("me:secret@app.test", "/"), map[string]any{"status": 400})
	check(rawDial(t, e.HTTP).ask("me:secret@app.test", "/"), map[string]any{"status": 400})
	check(e.get("http://nobody.test/?secret"), map[string]any{"status": 404, "host": "nobody.test", "tenant": nil})
	response, err := e.client(true).Get("https://dead.test/?secret")
	check(readReply(t, response, err), map[string]any{"status": 502, "error": "connection_refused", "origin": dead, "protocol": "HTTP/2.0", "tls": "1.3"})

	testkit.Check(t, os.Rename(path, path+".1"))
	rotated, err := os.ReadFile(path + ".1")
	testkit.Check(t, err)
	if bytes.Contains(rotated, []byte("secret")) {
		t.Errorf("the log holds a secret:\n%s", rotated)
	}
	for range 4 {
		check(e.get("http://app.test/after"), map[string]any{"path": "/after"})
	}
}

func TestAStalledAccessLogCostsOnlyItsLines(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "fifo")
	testkit.Check(t, syscall.Mkfifo(path, 0o600))
	e := startEdge(t, "{name: app, domains: app.test, routes: {respond: {body: ok}}}", "--access-log", path)
	var conns []*rawConn
	for range 8 {
		conns = append(conns, rawDial(t, e.HTTP))
		conns[len(conns)-1].ask("app.test", "/while-nobody-has-it-open")
	}
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	testkit.Check(t, err)
	defer fifo.Close()
	sent, long := len(conns), strings.Repeat("x", 1800)
	dropped := func() int { return int(e.scrape()["bulkhead_access_log_dropped_total"]) }
	testkit.Eventually(t, "lines are dropped", func() bool {
		for i := range 400 {
			checkSame(t, "the answer", conns[i%len(conns)].ask("app.test\r\nUser-Agent: "+long, "/"+long).Text, "ok")
			sent++
		}
		return dropped() > 0
	})
	var read output
	go func() { _, _ = io.Copy(&read, fifo) }()
	testkit.Eventually(t, "every line is read or counted", func() bool { return strings.Count(read.String(), "\n")+dropped() == sent })
	workers := map[any]bool{}
	for _, entry := range parseAccessLog(t, read.String()) {
		workers[entry["worker"]] = true
	}
	checkSame(t, "the workers that shared the pipe", len(workers), 2)
}

func TestRecentErrors(t *testing.T) {
	t.Parallel()
	dead := refusingOrigin(t)
	e := startEdge(t, groupTenant("quiet", "origins: %q", dead)+groupTenant("noisy", "origins: %q", dead)+
		groupTenant("well", "origins: %q", newWitness(t, "well").URL), "--workers", "1", "--shard-size", "1")
	errorsOf := func(tenant string) []wire.EdgeError {
		var list wire.ErrorList
		e.read("/v1/tenants/"+tenant+"/errors", &list)
		return list.Items
	}
	c := rawDial(t, e.HTTP)
	first := c.ask("quiet.test", "/first?secret")
	for range 200 {
		c.ask("noisy.test", "/flood")
	}
	c.ask("well.test", "/?status=500")
	checkSame(t, "errors kept of a flood", len(errorsOf("noisy")), 16)

	worker := e.processes("worker")[0]
	testkit.Check(t, syscall.Kill(worker.PID, syscall.SIGKILL))
	testkit.Eventually(t, "the worker is replaced", func() bool {
		successor := e.processes("worker")[0]
		return successor.PID != worker.PID && successor.State == "running"
	})
	e.get("http://quiet.test/second")
	testkit.Eventually(t, "both errors are listed", func() bool { return len(errorsOf("quiet")) == 2 })
	got := errorsOf("quiet")[1]
	if got.RequestID != first.Header.Get("X-Request-Id") || got.Method != "GET" || got.Path != "/first" || got.Status != 502 || got.Attempts != 1 ||
		got.Cause != "connection_refused" || got.Origin != dead || got.Detail == "" || got.ConnectMS <= 0 || got.TotalMS < got.ConnectMS {
		t.Errorf("the older error is %+v", got)
	}
	checkSame(t, "edge errors where the origin answered", len(errorsOf("well")), 0)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	origin, dead := newWitness(t, "app"), refusingOrigin(t)
	e := startEdge(t, groupTenant("app", "origins: [%q, {url: %q, priority: 2}]", dead, origin.URL)+groupTenant("dead", "origins: %q", dead))
	c := rawDialTLS(t, e.HTTPS, e.tlsConfig("app.test"))
	c.send("PUT / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 5\r\n\r\nhello")
	sent := len(c.reply().Text) + len(c.ask("app.test", "/?status=404").Text) + len(c.ask("app.test", "/?status=999").Text) + len(e.get("http://dead.test/").Text)
	_, err := e.client(false).Head("http://dead.test/")
	testkit.Check(t, err)
	e.get("http://nobody.test/")
	want := map[string]float64{
		"requests_total{class=2xx}": 1, "requests_total{class=4xx}": 1, "requests_total{class=5xx}": 3, "request_duration_seconds": 5,
		"edge_errors_total{cause=connection_refused}{status=502}": 2, "origin_connections_total": 1, "origin_retries_total": 1, "origin_ejections_total": 1,
		"body_bytes_total{direction=in}": 5, "body_bytes_total{direction=out}": float64(sent), "tls_handshakes_total{result=full}": 1,
		"ingress_connections_total{event=unknown_host}": 1, "ready": 1,
	}
	var series map[string]float64
	wrong := ""
	defer func() { checkSame(t, "wrong counts", wrong, "") }()
	testkit.Eventually(t, "the counts are right", func() bool {
		series, wrong = e.scrape(), ""
		for name, value := range want {
			if got := series["bulkhead_"+name]; got != value {
				wrong += fmt.Sprintf("\n%s is %v, not %v", name, got, value)
			}
		}
		return wrong == ""
	})

	tenants := ""
	for i := range 20 {
		tenants += groupTenant(fmt.Sprint("t", i), "origins: %q", origin.URL)
	}
	e.apply(tenants)
	for i := range 40 {
		e.get(fmt.Sprintf("http://t%[1]d.test/%[1]d?status=%d", i, 400+i))
	}
	checkSame(t, "the series", fmt.Sprint(slices.Sorted(maps.Keys(e.scrape()))), fmt.Sprint(slices.Sorted(maps.Keys(series))))
}
