package origin

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
)

// Egress decides which addresses origins may have. It is applied to each address
// that is about to be dialled, so a name cannot resolve its way around it.
type Egress struct {
	// Own lists the edge's listeners. An unspecified address stands for every
	// address of this machine.
	Own []netip.AddrPort
}

var errOwn = errors.New("that is one of the edge's own listeners")

// Check returns why a tenant with this policy may not dial target, or nil.
func (e Egress) Check(target netip.AddrPort, policy egress.Policy) error {
	if err := policy.Check(target.Addr()); err != nil {
		return err
	}
	address := egress.Carried(target.Addr())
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
