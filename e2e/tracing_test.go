package e2e

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	"google.golang.org/protobuf/proto"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

const (
	clientSpan  = "00f0e0d0c0b0a090"
	clientState = "shop=a1b2;c=3,tenant@vendor=x:y/z"
)

var tracesBegun atomic.Int64

// newTraceparent returns a trace's id, and its traceparent with these flags.
func newTraceparent(flags string) (id, parent string) {
	id = fmt.Sprintf("ace%029x", tracesBegun.Add(1))
	return id, "00-" + id + "-" + clientSpan + "-" + flags
}

// traced asks for a target with a tracestate and each of parents.
func (v visit) traced(t *testing.T, target string, parents ...string) reply {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, v.url(target), nil)
	testkit.Check(t, err)
	request.Header = http.Header{"Traceparent": parents, "Tracestate": {clientState}, "Cookie": {"id=secret"}, "User-Agent": {"odd\xff"}}
	response, err := v.client().Do(request)
	return readReply(t, response, err)
}

// startTracedEstate has a tenant for each way to an origin. One of them has every phase on that way.
func startTracedEstate(t *testing.T, flags []string, env ...string) (s *estate, tenants []string) {
	origin := newWitness(t, "app")
	fields := map[string]string{
		"plain":  fmt.Sprintf("origins: %q", origin.URL),
		"h2c":    fmt.Sprintf("origins: %q", strings.Replace(startCleartext(t, origin.ServeHTTP).URL, "http:", "h2c:", 1)),
		"tunnel": `origins: "tunnel://office"`,
		"busy": fmt.Sprintf(`origins: %q, routes: {cache: true, rule_sets: site}, waf: {managed: owasp},
			rule_sets: {site: [{then: [{request_header: {set: X-Rule, value: ran}}, {action: mark}]}]},
			actions: {mark: {code: "function handler(event) { event.request.headers['x-action'] = 'ran'; return event }"}}`, origin.URL),
	}
	for name := range fields {
		tenants = append(tenants, name)
	}
	fields["dead"] = fmt.Sprintf("origins: %q", refusingOrigin(t))
	e := newEdge(t, flags...)
	e.Env = env
	s = startEstateOn(t, e, fields)
	_, token := e.hubToken("tunnel")
	e.hubConnect("tunnel", token, origin.URL, 1)
	return s, tenants
}

func TestTraceContextPassesUntouched(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "access.log")
	s, tenants := startTracedEstate(t, []string{"--access-log", log})
	for _, tenant := range tenants {
		s.visitAll(t, tenant, everyWay, func(t *testing.T, v visit) {
			id, parent := newTraceparent("01")
			r := v.traced(t, "/"+id, parent)
			seen := sighted(t, r).Header
			same(t, "the context", fmt.Sprint(seen["Traceparent"], seen["Tracestate"]), "["+parent+"] ["+clientState+"]")
			same(t, "whether rules and actions ran", seen.Get("X-Rule")+seen.Get("X-Action") == "ranran", tenant == "busy")
			same(t, "the log's trace", awaitLogged(t, log, r)["trace_id"], any(id))
		})
	}
	r := visit{plainWay, s, "plain.shared.test"}.traced(t, "/", "nonsense")
	same(t, "an invalid traceparent", sighted(t, r).Header.Get("Traceparent"), "nonsense")
	same(t, "its trace in the log", awaitLogged(t, log, r)["trace_id"], nil)
}

// spanSink is a collector. It keeps each trace's spans as lines of NAME=VALUE.
type spanSink struct {
	mu    sync.Mutex
	spans map[string][]string
}

func (s *spanSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var export collectorpb.ExportTraceServiceRequest
	body, _ := io.ReadAll(r.Body)
	if proto.Unmarshal(body, &export) != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != "Bearer collector-key" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	lines := func(attributes []*commonpb.KeyValue) (text string) {
		for _, pair := range attributes {
			value := pair.Value.GetStringValue()
			if value == "" {
				value = fmt.Sprint(float64(pair.Value.GetIntValue()) + pair.Value.GetDoubleValue())
			}
			text += pair.Key + "=" + value + "\n"
		}
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	from := export.ResourceSpans[0]
	for _, span := range from.ScopeSpans[0].Spans {
		id := hex.EncodeToString(span.TraceId)
		s.spans[id] = append(s.spans[id], fmt.Sprintf("span=%x\nparent=%x\nname=%s\n%v\n%v\n%s%s",
			span.SpanId, span.ParentSpanId, span.Name, span.Kind, span.Status.GetCode(), lines(span.Attributes), lines(from.Resource.Attributes)))
	}
}

func (s *spanSink) of(id string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spans[id]
}

func TestSpansAreExported(t *testing.T) {
	t.Parallel()
	sink, log := &spanSink{spans: map[string][]string{}}, filepath.Join(t.TempDir(), "access.log")
	s, tenants := startTracedEstate(t, []string{"--otlp-endpoint", startCleartext(t, sink.ServeHTTP).URL, "--access-log", log, "--drain-delay", "0s"},
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20collector-key")
	want := map[string][]string{} // by trace
	// told returns the four parts of the traceparent that an origin got.
	told := func(r reply) []string {
		return strings.Split(strings.Join(sighted(t, r).Header["Traceparent"], ","), "-")
	}
	for _, tenant := range tenants {
		for _, w := range everyWay {
			id, parent := newTraceparent("01")
			r := visit{w, s, tenant + ".shared.test"}.traced(t, "/"+id+"?key=secret", parent)
			got := told(r)
			same(t, "the context", fmt.Sprint(got, sighted(t, r).Header["Tracestate"]), fmt.Sprint([]string{"00", id, got[2], "01"}, []string{clientState}))
			want[id] = []string{
				"span=" + got[2], "parent=" + clientSpan, "name=GET /*\n", "SPAN_KIND_SERVER", "STATUS_CODE_UNSET", "http.route=/*\n", "url.path=/" + id + "\n",
				"http.response.status_code=200", "bulkhead.tenant=" + tenant, "server.address=" + tenant + ".shared.test", "client.address=127.0.0.1",
				"bulkhead.phase.origin_ms=", "user_agent.original=odd?", "service.name=bulkhead", "service.instance.id=local",
				"url.scheme=" + map[bool]string{false: "http\n", true: "https\n"}[w.secure], "network.protocol.version=" + map[bool]string{false: "1.1\n", true: "2\n"}[w.http2],
			}
			if tenant == "busy" {
				want[id] = append(want[id], "bulkhead.cache=", "bulkhead.waf=passed", "bulkhead.phase.firewall_ms=", "bulkhead.phase.actions_ms=")
			}
		}
	}

	plain := visit{plainWay, s, "plain.shared.test"}
	unsampled, parent := newTraceparent("00")
	same(t, "an unsampled traceparent", strings.Join(told(plain.traced(t, "/", parent)), "-"), parent)
	for _, parents := range [][]string{nil, {"nonsense"}, {parent, parent}} {
		r := plain.traced(t, "/", parents...)
		got, entry := told(r), awaitLogged(t, log, r)
		same(t, "a new trace", fmt.Sprint(got, sighted(t, r).Header["Tracestate"]), fmt.Sprint([]any{"00", entry["trace_id"], entry["span_id"], "01"}, []string{}))
		want[got[1]] = []string{"span=" + got[2], "parent=\n"}
	}
	testkit.Eventually(t, "the spans are counted", func() bool { return int(s.edge.scrape()["bulkhead_spans_exported_total"]) == len(want) })
	for _, p := range append(s.edge.processes("ingress"), s.edge.processes("worker")...) {
		environment, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/environ")
		testkit.Check(t, err)
		omits(t, string(environment), "collector-key")
	}

	// These last spans are waiting for their batches as the node stops.
	id, parent := newTraceparent("01")
	visit{plainWay, s, "dead.shared.test"}.traced(t, "/", parent)
	want[id] = []string{"STATUS_CODE_ERROR", "error.type=connection_refused", "bulkhead.cause=connection_refused", "http.response.status_code=502"}
	id, parent = newTraceparent("01")
	plain.traced(t, "/?status=404", parent)
	want[id] = []string{"STATUS_CODE_UNSET", "http.response.status_code=404"}
	signalProcess(t, s.edge.Cmd.Process.Pid, syscall.SIGTERM)
	same(t, "the status", s.edge.finish(), 0)

	same(t, "the spans of an unsampled trace", len(sink.of(unsampled)), 0)
	for id, lines := range want {
		spans := sink.of(id)
		same(t, "the spans of "+id, len(spans), 1)
		holds(t, strings.Join(spans, ""), lines...)
		omits(t, strings.Join(spans, ""), "secret", "span="+clientSpan)
	}
	omits(t, s.edge.Output.String(), "collector-key")
}
