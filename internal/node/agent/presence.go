package agent

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// present completes what reports say of the node to DNS servers.
func (a *agent) present(ctx context.Context, info *wire.NodeInfo) {
	info.Peak = a.readings.Peak()
	if !slices.ContainsFunc(info.Endpoints, func(e wire.Endpoint) bool { return len(e.Probe) == 0 }) {
		return
	}
	own, _ := netip.ParseAddr(a.hostTowardsControl(ctx))
	info.Endpoints = slices.Clone(info.Endpoints)
	for i, e := range info.Endpoints {
		if public, err := netip.ParseAddr(e.IP); err == nil && len(e.Probe) == 0 {
			info.Endpoints[i].Probe = probeAddresses(public, a.HTTP.Bound, own, isOwn(public))
		}
	}
}

// probeAddresses says where to probe a public address. Where that is the machine's own, it is
// the only way that clients take. Behind NAT or a load balancer, the listener's may be
// all that a DNS server can reach, or all that leads to this node alone.
func probeAddresses(public netip.Addr, listener netip.AddrPort, towardsControl netip.Addr, publicIsOwn bool) []string {
	at := func(address netip.Addr) string { return netip.AddrPortFrom(address, listener.Port()).String() }
	switch bound := listener.Addr().Unmap(); {
	case bound == public, bound.IsUnspecified() && (publicIsOwn || !towardsControl.IsValid()):
		return []string{at(public)}
	case bound.IsLoopback():
		return []string{at(bound)}
	case bound.IsUnspecified():
		return []string{at(towardsControl), at(public)}
	default:
		return []string{at(bound), at(public)}
	}
}

func isOwn(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return address.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

// fleetSeed returns the fleet's seed, or nothing before control has sent it.
func (a *agent) fleetSeed() []byte {
	a.seedbed.mu.Lock()
	defer a.seedbed.mu.Unlock()
	return a.seedbed.seed
}
