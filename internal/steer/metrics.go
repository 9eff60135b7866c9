package steer

import (
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Handler serves /healthz, /readyz and /metrics, to anyone.
func (s *Service) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(s.collect))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.Ready() {
			http.Error(w, "no node with a public address is known", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

// samples sends metrics whose names begin with bulkhead_dns_.
type samples chan<- prometheus.Metric

func (to samples) send(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc("bulkhead_dns_"+name, help, nil, labels), kind, value)
}

func (to samples) counter(name, help string, value uint64, labels prometheus.Labels) {
	to.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (to samples) gauge(name, help string, value float64) {
	to.send(prometheus.GaugeValue, name, help, value, nil)
}

func (to samples) site(site wire.SiteState) {
	labels := prometheus.Labels{"site": site.Name, "ring": cmp.Or(site.Ring, wire.RingPrimary)}
	if site.Standby {
		labels["ring"] = "standby"
	}
	to.send(prometheus.GaugeValue, "site_nodes", "A site's nodes.", float64(site.Nodes), labels)
	to.send(prometheus.GaugeValue, "site_healthy_nodes", "A site's nodes that can take clients.", float64(site.Healthy), labels)
	to.send(prometheus.GaugeValue, "site_load", "The part of a site's capacity that is in use.", site.Load, labels)
	to.send(prometheus.GaugeValue, "site_shed", "The part of a site's traffic that is sent elsewhere.", site.Shed, labels)
}

func (s *Service) collect(metrics chan<- prometheus.Metric) {
	to, counts, view := samples(metrics), s.Names.Counts(), s.view.Load()
	for code, count := range counts.Replies {
		to.counter("queries_total", "Queries, by the code of their reply.", count, prometheus.Labels{"rcode": code})
	}
	for reason, count := range map[string]uint64{"malformed": counts.Malformed, "unsent": counts.Unsent} {
		to.counter("dropped_total", "Packets that got no reply.", count, prometheus.Labels{"reason": reason})
	}
	to.counter("rate_limited_total", "Replies that were truncated for the rate limit.", counts.Limited, nil)
	to.gauge("tcp_connections", "Open connections.", float64(counts.Connections))
	to.gauge("nodes", "Nodes with a public address.", float64(view.nodes))
	to.gauge("healthy_nodes", "Nodes that answer probes.", float64(view.nodes-len(view.Down)))
	to.gauge("unlisted_nodes", "Nodes that are kept though control does not list them.", float64(view.unlisted))
	to.gauge("on_standby", "Whether critical tenants are sent to the standby fleet alone.", oneIf(view.OnStandby))
	to.gauge("fleet_saved", "Zero while the fleet cannot be written to disk.", oneIf(!s.keeper.failing.Load()))
	to.gauge("control_age_seconds", "The time since control last answered, or else since the start.", time.Since(*s.contact.Load()).Seconds())
	for _, site := range view.Sites {
		to.site(site)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
