package inspect

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// tunnels is nil on a node that needs no hub, and empty while its hub is down.
func (n *Node) tunnels() *wire.NodeTunnels {
	shared := &n.board.Tunnels
	if !shared.Wanted.Load() {
		return nil
	}
	out := new(wire.NodeTunnels)
	if (node.Service{Role: node.Hub}).On(n.board).State() == board.Running {
		out.Connected, out.Connectors, out.Streams = int(shared.Connected.Load()), int(shared.Connectors.Load()), int(shared.Streams.Load())
		shared.Listed.Read(&out.Listed)
	}
	return out
}

func (c collection) tunnelUse() {
	now, shared := c.tunnels(), &c.board.Tunnels
	if now == nil {
		now = new(wire.NodeTunnels)
	}
	c.emit(prometheus.GaugeValue, "tunnels", "Tunnels that have a connector.", float64(now.Connected))
	c.emit(prometheus.GaugeValue, "tunnel_connectors", "Connectors that are connected.", float64(now.Connectors))
	c.emit(prometheus.GaugeValue, "tunnel_streams", "Connections that tunnels carry.", float64(now.Streams))
	const opens, calls = "Connections that the hub has been asked for.", "Those who have called the hub as connectors."
	c.emit(prometheus.CounterValue, "tunnel_opens_total", opens,
		float64(shared.Opens[board.TunnelHTTP1].Load()+shared.Opens[board.TunnelHTTP2].Load()), "result", "opened")
	for result, name := range map[board.TunnelResult]string{
		board.TunnelNoConnector: "no_connector", board.TunnelOriginDown: "origin_down", board.TunnelFull: "full", board.TunnelTimeout: "timeout",
	} {
		c.emit(prometheus.CounterValue, "tunnel_opens_total", opens, float64(shared.Opens[result].Load()), "result", name)
	}
	c.emit(prometheus.CounterValue, "tunnel_calls_total", calls, float64(shared.Admitted.Load()), "result", "admitted")
	c.emit(prometheus.CounterValue, "tunnel_calls_total", calls, float64(shared.Refused.Load()), "result", "refused")
}
