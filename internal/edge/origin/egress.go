package origin

import (
	"errors"
	"net"
	"net/netip"
	"slices"
)

// Egress decides which addresses origins may have. It is applied to each address
// that is about to be dialled, so a name cannot resolve its way around it.
type Egress struct {
	// Own lists the edge's listeners. An unspecified address stands for every
	// address of this machine.
	Own []netip.AddrPort
}

var (
	errLinkLocal = errors.New("link-local, multicast and unspecified addresses cannot be origins")
	errOwn       = errors.New("that is one of the edge's own listeners")
)

// Prefixes that are refused although they are not link-local.
var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	// cloudServices is where EC2 puts its metadata service on IPv6.
	cloudServices = netip.MustParsePrefix("fd00:ec2::/32")
	// nat64 holds IPv4 addresses that a gateway reaches on the dialler's behalf.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// Check returns why target may not be dialled, or nil.
func (e Egress) Check(target netip.AddrPort) error {
	address := target.Addr().Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	if address.IsLinkLocalUnicast() || address.IsMulticast() || address.IsUnspecified() ||
		thisNetwork.Contains(address) || cloudServices.Contains(address) {
		return errLinkLocal
	}
	for _, own := range e.Own {
		if own.Port() != target.Port() {
			continue
		}
		if listening := own.Addr().Unmap(); listening == address || listening.IsUnspecified() && isLocal(address) {
			return errOwn
		}
	}
	return nil
}

// isLocal reports whether address is this machine's, or might be.
func isLocal(address netip.Addr) bool {
	if address.IsLoopback() {
		return true
	}
	local, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(local, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
