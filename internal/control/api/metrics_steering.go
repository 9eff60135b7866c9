package api

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// steeringSeries count nodes and DNS servers.
type steeringSeries struct {
	control                 *control.Service
	nodes, drained, servers *prometheus.Desc
}

func newSteeringSeries(service *control.Service) *steeringSeries {
	return &steeringSeries{
		control: service,
		nodes:   prometheus.NewDesc("bulkhead_control_nodes", "Nodes that are live, unfit or dead.", []string{"site", "state"}, nil),
		drained: prometheus.NewDesc("bulkhead_control_nodes_drained", "Nodes that a drain covers.", []string{"site"}, nil),
		servers: prometheus.NewDesc("bulkhead_control_dns_servers", "DNS servers that are in touch with control (live), or were in the last day (dead).", []string{"state"}, nil),
	}
}

func (s *steeringSeries) Describe(out chan<- *prometheus.Desc) {
	out <- s.nodes
	out <- s.drained
	out <- s.servers
}

func (s *steeringSeries) Collect(out chan<- prometheus.Metric) {
	view, err := s.control.Steering(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(s.nodes, err)
		return
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	states, drained := map[[2]string]int{}, map[string]int{}
	for i := range view.Nodes {
		n := &view.Nodes[i]
		states[[2]string{n.Site, n.State}]++
		if drained[n.Site] += 0; n.Drained {
			drained[n.Site]++
		}
	}
	for site, count := range drained {
		gauge(s.drained, count, site)
		for _, state := range []string{wire.NodeLive, wire.NodeUnfit, wire.NodeDead} {
			gauge(s.nodes, states[[2]string{site, state}], site, state)
		}
	}
	live := map[bool]int{}
	for _, server := range view.DNSServers {
		live[server.Live]++
	}
	gauge(s.servers, live[true], "live")
	gauge(s.servers, live[false], "dead")
}
