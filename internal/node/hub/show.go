package hub

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// beat shows life, and perhaps the tunnels. A hub that has been succeeded is silent, or it would
// hide its successor's.
func (h *hub) beat(list bool) {
	if h.self.Succeeded() {
		return
	}
	h.self.Alive.Store(int64(board.Now()))
	if list {
		h.show(h.tunnels.List())
	}
}

func (h *hub) show(connectors []tunnel.Connector) {
	byName := map[tunnel.Name]wire.NodeTunnel{}
	for _, c := range connectors {
		t := byName[c.Name]
		byName[c.Name] = wire.NodeTunnel{Tenant: c.Name.Tenant, Tunnel: c.Name.Tunnel, Connectors: t.Connectors + 1, Streams: t.Streams + c.Streams}
	}
	listed := slices.SortedFunc(maps.Values(byName), func(a, b wire.NodeTunnel) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Tunnel, b.Tunnel))
	})
	h.shared.Listed.Write(listed[:min(len(listed), wire.MaxNodeTunnels)])
	h.shared.Connected.Store(int64(len(listed)))
	h.shared.Connectors.Store(int64(len(connectors)))
	h.shared.Streams.Store(int64(h.streams.total()))
}
