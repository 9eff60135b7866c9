package api

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// dataSeries are those of platform data, for each kind that has had a version.
type dataSeries struct{ version, age, entries, lacking, held *prometheus.Desc }

func newDataSeries() dataSeries {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("bulkhead_control_data_"+name, help, []string{"kind"}, nil)
	}
	return dataSeries{
		version: describe("version", "The live version of a kind of platform data."),
		age:     describe("age_seconds", "The time since the live version was put."),
		entries: describe("entries", "Networks, addresses, bots or rules in the live version."),
		lacking: describe("nodes_lacking", "Nodes that do not serve the live version."),
		held:    describe("held", "1 while a version waits for confirmation."),
	}
}

func (d dataSeries) describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{d.version, d.age, d.entries, d.lacking, d.held} {
		out <- desc
	}
}

func (d dataSeries) collect(out chan<- prometheus.Metric, statuses []wire.DataStatus) {
	for _, status := range statuses {
		values := map[*prometheus.Desc]float64{d.held: 0}
		if slices.ContainsFunc(status.Newer, func(v wire.DataVersion) bool { return v.State == wire.Unconfirmed }) {
			values[d.held] = 1
		}
		if live := status.Live; live != nil {
			values[d.version], values[d.age] = float64(live.Version), time.Since(live.Created).Seconds()
			values[d.entries], values[d.lacking] = float64(live.Entries), float64(len(live.Lacking))
		}
		for desc, value := range values {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, string(status.Kind))
		}
	}
}
