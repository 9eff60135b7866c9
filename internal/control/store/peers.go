package store

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// SiteMembers lists the layers of a site, in order of name.
func (tx *Tx) SiteMembers(site string) ([]wire.Member, error) {
	nodes, err := tx.Fleet(time.Now())
	list := []wire.Member{}
	for i := range nodes {
		if n := &nodes[i]; n.IsLayer() && n.Site == site && len(list) < wire.MaxMembers {
			list = append(list, wire.Member{Name: n.Name, Peer: n.Peer, PeerKey: n.PeerKey, PublicIP: n.PublicIP})
		}
	}
	return list, err
}
