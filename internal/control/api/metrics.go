package api

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bulkhead/bulkhead/internal/control"
)

func (s *server) metrics() http.Handler {
	gauge := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("bulkhead_control_"+name, help, nil, nil)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.options.Collectors...)
	registry.MustRegister(&totals{
		control:   s.control,
		tenants:   gauge("tenants", "Tenants in the store."),
		templates: gauge("templates", "Templates in the store."),
		domains:   gauge("domains", "Hosts that tenants have claimed."),
		rolling:   gauge("rollouts_rolling", "Changes that no node has applied yet."),
		troubled:  gauge("files_with_problems", "Followed files and folders that cannot be applied in full."),
	})
	// A store that cannot be read must not hide the node's series.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(s.control.Logger().Handler(), slog.LevelError),
	})
}

// totals is control's own series. None has a label.
type totals struct {
	control                                        *control.Service
	tenants, templates, domains, rolling, troubled *prometheus.Desc
}

func (t *totals) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{t.tenants, t.templates, t.domains, t.rolling, t.troubled} {
		out <- desc
	}
}

func (t *totals) Collect(out chan<- prometheus.Metric) {
	status, err := t.control.Status(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(t.tenants, err)
		return
	}
	for desc, value := range map[*prometheus.Desc]int{
		t.tenants: status.Tenants, t.templates: status.Templates, t.domains: status.Domains, t.rolling: status.Rolling,
		t.troubled: status.FilesWithProblems,
	} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
}
