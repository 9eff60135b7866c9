package connector

import (
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bulkhead/bulkhead/internal/tunnel"
)

// Handler serves /healthz, /readyz and /metrics.
func (c *Connector) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", c.serveReady)
	mux.Handle("GET /metrics", c.metrics())
	return mux
}

func (c *Connector) serveReady(w http.ResponseWriter, _ *http.Request) {
	now := c.dialer.Standing()
	switch text := fmt.Sprintf("connected to %d of %d nodes", now.Connected, now.Nodes); {
	case now.Stopping:
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case now.Connected == 0:
		http.Error(w, text, http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, text+"\n")
	}
}

func (c *Connector) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, value func(tunnel.Standing) int) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "bulkhead_connector_" + name, Help: help},
			func() float64 { return float64(value(c.dialer.Standing())) }))
	}
	gauge("nodes", "Nodes that it is to reach.", func(s tunnel.Standing) int { return s.Nodes })
	gauge("nodes_connected", "Nodes that it has a tunnel to.", func(s tunnel.Standing) int { return s.Connected })
	gauge("streams", "Connections through the tunnel.", func(s tunnel.Standing) int { return s.Streams })
	gauge("origin_down", "1 if its latest connection to the origin failed.", func(s tunnel.Standing) int {
		if s.OriginDown {
			return 1
		}
		return 0
	})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
