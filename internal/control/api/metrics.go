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
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("bulkhead_control_"+name, help, nil, nil)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.options.Collectors...)
	registry.MustRegister(newSteeringSeries(s.control))
	registry.MustRegister(newUpkeepSeries(s.control))
	registry.MustRegister(&totals{
		control:      s.control,
		certificates: newDomainSeries(),
		data:         newDataSeries(),
		tenants:      describe("tenants", "Tenants in the store."),
		templates:    describe("templates", "Templates in the store."),
		domains:      describe("domains", "Hosts that tenants have claimed."),
		rolling:      describe("rollouts_rolling", "Changes that no node has applied yet."),
		troubled:     describe("files_with_problems", "Followed files and folders that cannot be applied in full."),
		incidents:    describe("incidents_open", "Incidents that have not ended."),
		pending:      describe("webhook_pending", "Events that the webhook has yet to take."),
		failures:     describe("webhook_failures", "Attempts at the webhook that have failed since the last that worked."),
		delivered:    describe("webhook_delivered_total", "Events that the webhook has taken."),
		dropped:      describe("webhook_dropped_total", "Events that the webhook will never get."),
	})
	// A store that cannot be read must not hide the node's series.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(s.control.Logger().Handler(), slog.LevelError),
	})
}

// totals is control's own series.
type totals struct {
	control                                          *control.Service
	tenants, templates, domains, rolling, troubled   *prometheus.Desc
	incidents, pending, failures, delivered, dropped *prometheus.Desc
	certificates                                     domainSeries
	data                                             dataSeries
}

func (t *totals) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{t.tenants, t.templates, t.domains, t.rolling, t.troubled, t.incidents, t.pending, t.failures, t.delivered, t.dropped} {
		out <- desc
	}
	t.certificates.describe(out)
	t.data.describe(out)
}

func (t *totals) Collect(out chan<- prometheus.Metric) {
	status, err := t.control.Status(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(t.tenants, err)
		return
	}
	for desc, value := range map[*prometheus.Desc]int{
		t.tenants: status.Tenants, t.templates: status.Templates, t.domains: status.Domains, t.rolling: status.Rolling,
		t.troubled: status.FilesWithProblems, t.incidents: status.OpenIncidents,
	} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	t.certificates.collect(out, t.control, status.Certificates)
	t.data.collect(out, status.Data)
	if w := status.Webhook; w != nil {
		out <- prometheus.MustNewConstMetric(t.pending, prometheus.GaugeValue, float64(w.Pending))
		out <- prometheus.MustNewConstMetric(t.failures, prometheus.GaugeValue, float64(w.Failures))
		out <- prometheus.MustNewConstMetric(t.delivered, prometheus.CounterValue, float64(w.Delivered))
		out <- prometheus.MustNewConstMetric(t.dropped, prometheus.CounterValue, float64(w.Dropped))
	}
}
