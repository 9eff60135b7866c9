package inspect

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// data describes the kinds of platform data that the node has, or should have.
func (n *Node) data() (all []wire.NodeData) {
	for i, kind := range wire.DataKinds {
		slot := &n.board.Platform.Kinds[i]
		d := wire.NodeData{Kind: kind, Version: slot.Version.Load(), Probation: slot.Trial.Load() != 0, Damaged: slot.Damaged.Load()}
		if d != (wire.NodeData{Kind: kind}) {
			all = append(all, d)
		}
	}
	return all
}

func (c collection) platformData() {
	truth := map[bool]float64{true: 1}
	for _, d := range c.data() {
		c.emit(prometheus.GaugeValue, "node_data_version", "The version of platform data that the node serves.", float64(d.Version), "kind", string(d.Kind))
		c.emit(prometheus.GaugeValue, "node_data_probation", "Whether the node's gates are watching that version.", truth[d.Probation], "kind", string(d.Kind))
		c.emit(prometheus.GaugeValue, "node_data_damaged", "Whether the node lacks a sound file of the platform data that it should serve.", truth[d.Damaged], "kind", string(d.Kind))
	}
}
