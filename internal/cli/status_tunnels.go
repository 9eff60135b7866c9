package cli

import "github.com/bulkhead/bulkhead/internal/wire"

// printTunnels shows nothing for a node that no token opens a tunnel to.
func printTunnels(con *console, tunnels *wire.NodeTunnels) {
	if tunnels == nil {
		return
	}
	con.printf("Tunnels: %d connected, with %s and %s", tunnels.Connected, count(tunnels.Connectors, "connector"), count(tunnels.Streams, "connection"))
	section(con, tunnels.Listed, "TENANT\tTUNNEL\tCONNECTORS\tCONNECTIONS", func(t wire.NodeTunnel) []any {
		return []any{t.Tenant, t.Tunnel, t.Connectors, t.Streams}
	})
	if more := tunnels.Connected - len(tunnels.Listed); more > 0 {
		con.printf("and %d more", more)
	}
}
