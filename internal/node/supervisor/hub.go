package supervisor

import (
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/grants"
)

// tunnelDemand is whether any token opened a tunnel, at one version of the node's grants.
type tunnelDemand struct {
	known, any bool
	version    uint32
}

// reviewHub decides whether the node is to have a hub, and dismisses one that it is not.
// The disk is read only when the grants have changed.
func (s *supervisor) reviewHub() {
	shared, demand := &s.board.Tunnels, &s.tunnels
	if version := shared.Grants.Load(); !demand.known || version != demand.version {
		*demand = tunnelDemand{known: true, any: grants.Any(s.config.Data), version: version}
	}
	p := s.place(node.Service{Role: node.Hub})
	if wanted := s.wants(p); shared.Wanted.Swap(wanted) && !wanted {
		s.dismiss(p)
	}
}

// hasHub reports whether the release has the role, by the settings that it wrote.
func (b *binary) hasHub() bool {
	if b.hub == nil {
		var settings struct{ HasHub bool }
		if readMemory(b.ConfigFD, &settings) != nil {
			return true // as this release does; the next look may tell
		}
		b.hub = &settings.HasHub
	}
	return *b.hub
}
