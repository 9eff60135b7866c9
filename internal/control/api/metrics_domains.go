package api

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// expirySeries is how many hosts can have a series of their own. A sound one has none.
const expirySeries = 100

// domainSeries are those of certificates. What they cost does not grow with the number of domains.
type domainSeries struct{ states, trouble, soonest, expiry *prometheus.Desc }

func newDomainSeries() domainSeries {
	return domainSeries{
		states:  prometheus.NewDesc("bulkhead_control_certificates", "Domains, by the state of their certificates.", []string{"state"}, nil),
		trouble: prometheus.NewDesc("bulkhead_control_domains_in_trouble", "Domains that someone has to act on.", nil, nil),
		soonest: prometheus.NewDesc("bulkhead_control_certificate_soonest_expiry_timestamp_seconds", "When the first certificate in service expires.", nil, nil),
		expiry: prometheus.NewDesc("bulkhead_control_certificate_expiry_timestamp_seconds",
			"When a domain's certificate expires, for those in trouble among the 100 that do so first.", []string{"host", "tenant"}, nil),
	}
}

func (d domainSeries) describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{d.states, d.trouble, d.soonest, d.expiry} {
		out <- desc
	}
}

func (d domainSeries) collect(out chan<- prometheus.Metric, service *control.Service, status *wire.DomainStatus) {
	for _, state := range wire.CertificateStates() {
		out <- prometheus.MustNewConstMetric(d.states, prometheus.GaugeValue, float64(status.States[state]), string(state))
	}
	out <- prometheus.MustNewConstMetric(d.trouble, prometheus.GaugeValue, float64(status.InTrouble))
	expiring, err := service.Expiring(context.Background(), expirySeries)
	if err != nil {
		out <- prometheus.NewInvalidMetric(d.soonest, err)
	}
	for i, domain := range expiring {
		at := float64(domain.Expires.Unix())
		if i == 0 {
			out <- prometheus.MustNewConstMetric(d.soonest, prometheus.GaugeValue, at)
		}
		if domain.Trouble {
			out <- prometheus.MustNewConstMetric(d.expiry, prometheus.GaugeValue, at, domain.Host, domain.Tenant)
		}
	}
}
