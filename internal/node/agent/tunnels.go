package agent

import (
	"context"
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/node/grants"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const httpsPort = 443

func (a *agent) keepGrants(ctx context.Context) {
	if control, ok := a.control.(grants.Control); ok {
		grants.Follow(ctx, control, a.Data, &a.Board.Tunnels, a.Logger)
	}
}

// offerTunnels completes what reports say of the node to connectors. What it cannot find
// out is left to the next call.
func (a *agent) offerTunnels(ctx context.Context, info *wire.NodeInfo) {
	listener := a.HTTPS.Bound
	if info.TunnelKey != "" || !listener.IsValid() {
		return
	}
	addresses := tunnelAddresses(listener, info.Addresses(), isOwn)
	if len(addresses) == 0 && a.inFleet() {
		own, err := netip.ParseAddr(a.hostTowardsControl(ctx))
		if err != nil {
			return
		}
		// A node that reaches control on loopback is at control's host.
		if !own.IsLoopback() {
			addresses = []string{netip.AddrPortFrom(own, listener.Port()).String()}
		}
	}
	info.TunnelAddresses, info.TunnelPort, info.TunnelKey = addresses, listener.Port(), tunnel.KeyText(grants.Key(a.Seed))
}

// tunnelAddresses says where connectors are to dial a listener, best first. A public address
// that is not the machine's own leads through NAT or a load balancer, which may change the port.
func tunnelAddresses(listener netip.AddrPort, public []netip.Addr, isOwn func(netip.Addr) bool) (list []string) {
	bound := listener.Addr().Unmap()
	add := func(address netip.Addr, port uint16) { list = append(list, netip.AddrPortFrom(address, port).String()) }
	// A listener on loopback is reached at no other address.
	if bound.IsLoopback() || len(public) == 0 && !bound.IsUnspecified() {
		add(bound, listener.Port())
		return list
	}
	for _, address := range public {
		if listener.Port() != httpsPort && !isOwn(address) {
			add(address, httpsPort)
		}
		add(address, listener.Port())
	}
	return list
}
