package inspect

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// workerEvents names the series of board.Counters.Events.
var workerEvents = [board.WorkerEvents]struct {
	name, help string
	labels     []string
}{
	board.BytesReceived:       {"body_bytes_total", "Bytes of bodies and tunnels.", []string{"direction", "in"}},
	board.BytesSent:           {"body_bytes_total", "Bytes of bodies and tunnels.", []string{"direction", "out"}},
	board.FullHandshakes:      {"tls_handshakes_total", "TLS handshakes with clients.", []string{"result", "full"}},
	board.ResumedHandshakes:   {"tls_handshakes_total", "TLS handshakes with clients.", []string{"result", "resumed"}},
	board.FailedHandshakes:    {"tls_handshakes_total", "TLS handshakes with clients.", []string{"result", "failed"}},
	board.TenantLoads:         {"tenant_loads_total", "Images that workers have read.", []string{"result", "loaded"}},
	board.FailedTenantLoads:   {"tenant_loads_total", "Images that workers have read.", []string{"result", "failed"}},
	board.OriginConnections:   {"origin_connections_total", "Connections that workers have opened to origins.", nil},
	board.OriginRetries:       {"origin_retries_total", "Attempts at an origin beyond a request's first.", nil},
	board.OriginEjections:     {"origin_ejections_total", "Times that a worker has set an origin aside.", nil},
	board.RelayedRequests:     {"relayed_requests_total", "Requests passed to another tenant's shard.", nil},
	board.CacheHits:           {"cache_requests_total", "Requests on cached routes.", []string{"result", "hit"}},
	board.CacheStaleHits:      {"cache_requests_total", "Requests on cached routes.", []string{"result", "stale"}},
	board.CacheRevalidations:  {"cache_requests_total", "Requests on cached routes.", []string{"result", "revalidated"}},
	board.CacheCollapsed:      {"cache_requests_total", "Requests on cached routes.", []string{"result", "collapsed"}},
	board.CacheMisses:         {"cache_requests_total", "Requests on cached routes.", []string{"result", "miss"}},
	board.CacheBypasses:       {"cache_requests_total", "Requests on cached routes.", []string{"result", "bypass"}},
	board.CacheFills:          {"cache_fills_total", "Responses and chunks that the cache has set out to store.", []string{"result", "stored"}},
	board.CacheFailedFills:    {"cache_fills_total", "Responses and chunks that the cache has set out to store.", []string{"result", "failed"}},
	board.CompressedResponses: {"compressed_responses_total", "Responses that the edge has sent compressed.", nil},
	board.WAFPassed:           {"waf_requests_total", wafHelp, []string{"result", "passed"}},
	board.WAFAllowed:          {"waf_requests_total", wafHelp, []string{"result", "allowed"}},
	board.WAFLogged:           {"waf_requests_total", wafHelp, []string{"result", "logged"}},
	board.WAFDetected:         {"waf_requests_total", wafHelp, []string{"result", "detected"}},
	board.WAFBlocked:          {"waf_requests_total", wafHelp, []string{"result", "blocked"}},
	board.WAFRedirected:       {"waf_requests_total", wafHelp, []string{"result", "redirected"}},
	board.WAFChallenged:       {"waf_requests_total", wafHelp, []string{"result", "challenged"}},
	board.WAFErrorsRefused:    {"waf_requests_total", wafHelp, []string{"result", "error_refused"}},
	board.WAFErrorsAllowed:    {"waf_requests_total", wafHelp, []string{"result", "error_allowed"}},
	board.WAFCustomHits:       {"waf_hits_total", wafHitHelp, []string{"kind", "custom"}},
	board.WAFRateHits:         {"waf_hits_total", wafHitHelp, []string{"kind", "rate"}},
	board.WAFBotHits:          {"waf_hits_total", wafHitHelp, []string{"kind", "bot"}},
	board.WAFReputationHits:   {"waf_hits_total", wafHitHelp, []string{"kind", "reputation"}},
	board.WAFManagedHits:      {"waf_hits_total", wafHitHelp, []string{"kind", "managed"}},
	board.SpansExported:       {"spans_exported_total", "Spans that the collector has taken.", nil},
	board.SpansOverRate:       {"spans_dropped_total", spanDropHelp, []string{"reason", "rate"}},
	board.SpansOverQueue:      {"spans_dropped_total", spanDropHelp, []string{"reason", "queue"}},
	board.SpansUndelivered:    {"spans_dropped_total", spanDropHelp, []string{"reason", "collector"}},
}

const (
	wafHelp    = "Requests on routes with a firewall."
	wafHitHelp = "Requests that a firewall has stopped, or in detect mode would have, by the kind of rule."

	spanDropHelp = "Sampled requests whose spans the collector does not have."
)

var ingressEvents = [board.IngressEvents]string{
	board.HandedOff: "handed_off", board.TakenBack: "taken_back", board.Returned: "returned",
	board.UnknownHost: "unknown_host", board.Malformed: "malformed", board.TimedOut: "timed_out", board.Shed: "shed",
	board.Forwarded: "forwarded", board.Evicted: "evicted",
}

// collection is one scrape.
type collection struct {
	*Node
	out chan<- prometheus.Metric
}

// emit sends one sample. labels are names and values in turn.
func (c collection) emit(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	fixed := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	c.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("bulkhead_"+name, help, nil, fixed), kind, value)
}

// sum adds up one counter over all seats.
func (c collection) sum(counter func(*board.Counters) *atomic.Uint64) (total uint64) {
	for _, seat := range c.board.Seats {
		total += counter(&seat.Counters).Load()
	}
	return total
}

// Collector returns the node's metrics. No label names a tenant, a host or an
// origin, so the number of series depends only on the number of workers.
func (n *Node) Collector() prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		c := collection{Node: n, out: out}
		c.requests()
		c.durations()
		c.events()
		c.rates()
		c.health()
		c.containment()
		c.platformData()
		c.actions()
		c.sandboxLives()
		c.tunnelUse()
	})
}

func (c collection) requests() {
	for class := 1; class <= 5; class++ {
		total := c.sum(func(w *board.Counters) *atomic.Uint64 { return &w.Responses[class] })
		c.emit(prometheus.CounterValue, "requests_total", "Requests that workers have finished.", float64(total), "class", strconv.Itoa(class)+"xx")
	}
	type series struct {
		cause  string
		status int
	}
	failures := map[series]uint64{}
	for cause := range message.Causes {
		failures[series{cause.String(), cause.Status()}] += c.sum(func(w *board.Counters) *atomic.Uint64 { return &w.Failures[cause] })
	}
	for s, total := range failures {
		c.emit(prometheus.CounterValue, "edge_errors_total", "Requests that a worker refused or could not complete.",
			float64(total), "cause", s.cause, "status", strconv.Itoa(s.status))
	}
}

func (c collection) durations() {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i := range len(board.DurationBounds) + 1 {
		count += c.sum(func(w *board.Counters) *atomic.Uint64 { return &w.Durations[i] })
		if i < len(board.DurationBounds) {
			buckets[board.DurationBounds[i].Seconds()] = count
		}
	}
	total := float64(c.sum(func(w *board.Counters) *atomic.Uint64 { return &w.Microseconds })) * time.Microsecond.Seconds()
	description := prometheus.NewDesc("bulkhead_request_duration_seconds", "Time from a request's head to its response's end.", nil, nil)
	c.out <- prometheus.MustNewConstHistogram(description, count, total, buckets)
}

func (c collection) events() {
	for i, event := range workerEvents {
		total := c.sum(func(w *board.Counters) *atomic.Uint64 { return &w.Events[i] })
		c.emit(prometheus.CounterValue, event.name, event.help, float64(total), event.labels...)
	}
	for i, event := range ingressEvents {
		total := uint64(0)
		for j := range c.board.Ingress {
			total += c.board.Ingress[j].Counters[i].Load()
		}
		c.emit(prometheus.CounterValue, "ingress_connections_total", "What ingress has done with connections.", float64(total), "event", event)
	}
	c.emit(prometheus.CounterValue, "access_log_dropped_total", "Lines that the access log could not take.", float64(c.board.DroppedLogLines.Load()))
}

func (c collection) rates() {
	const overflow, shared = "Requests for whose key a rate limit had no room.", "Requests under rate limits that the site's nodes have told each other of."
	rates := &c.board.Rates
	c.emit(prometheus.CounterValue, "rate_overflow_total", overflow, float64(rates.Grouped.Load()), "result", "grouped")
	c.emit(prometheus.CounterValue, "rate_overflow_total", overflow, float64(rates.Unplaced.Load()), "result", "worker")
	c.emit(prometheus.CounterValue, "rate_shared_total", shared, float64(rates.Heard.Load()), "direction", "in")
	c.emit(prometheus.CounterValue, "rate_shared_total", shared, float64(rates.Told.Load()), "direction", "out")
}

func (c collection) health() {
	truth := map[bool]float64{true: 1}
	c.emit(prometheus.GaugeValue, "ready", "Whether the node serves and is not draining.", truth[c.Ready()])
	for _, p := range c.processes() {
		labels := []string{"role", p.Role, "index", strconv.Itoa(p.Index)}
		c.emit(prometheus.GaugeValue, "process_up", "Whether the process is running.", truth[p.State == board.Running.String()], labels...)
		c.emit(prometheus.CounterValue, "process_restarts_total", "Times that the process has been replaced.", float64(p.Restarts), labels...)
	}
	for i, worker := range c.board.Seats {
		if i >= len(c.board.Workers) && worker.State() == board.Down {
			continue
		}
		index := strconv.Itoa(i)
		c.emit(prometheus.GaugeValue, "worker_connections", "Clients' connections that a worker holds.", float64(worker.Connections.Load()), "index", index)
		c.emit(prometheus.GaugeValue, "worker_tenants", "Tenants that a worker has loaded.", float64(worker.Tenants.Load()), "index", index)
	}
}

func (c collection) containment() {
	var cells, kills uint64
	for _, cell := range c.board.Cells {
		if cell.State() != board.Down || cell.Advice.DueAt.Load() != 0 {
			cells++
		}
	}
	for _, seat := range c.board.Seats {
		kills += seat.Kills.Load()
	}
	for _, service := range node.Services {
		kills += service.On(c.board).Kills.Load()
	}
	var rulings wire.Rulings
	c.board.Rulings.Read(&rulings)
	tenants := map[wire.Standing]float64{}
	for _, ruling := range rulings {
		tenants[ruling.State]++
	}
	c.emit(prometheus.GaugeValue, "cells", "Cells that are in use.", float64(cells))
	c.emit(prometheus.GaugeValue, "suspected_tenants", "Tenants that are held apart until a cell shows who is the culprit.", tenants[wire.Suspected])
	c.emit(prometheus.GaugeValue, "quarantined_tenants", "Tenants that are quarantined in cells.", tenants[wire.Quarantined])
	c.emit(prometheus.GaugeValue, "expanded_tenants", "Tenants that have outgrown their shards.", tenants[wire.Expanded])
	c.emit(prometheus.CounterValue, "process_kills_total", "Processes that were killed for a hang, a freeze or their memory.", float64(kills))
}
