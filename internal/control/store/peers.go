package store

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// SiteMembers lists the layers of a site, in order of name.
func (tx *Tx) SiteMembers(site string) ([]wire.Member, error) {
	var name, text string
	list := []wire.Member{}
	err := tx.rows(`SELECT name, info FROM nodes WHERE layer_of = $1 ORDER BY name LIMIT $2`,
		[]any{site, wire.MaxMembers}, []any{&name, &text}, func() error {
			var info wire.NodeInfo
			err := json.Unmarshal([]byte(text), &info)
			list = append(list, wire.Member{Name: name, Peer: info.Peer, PeerKey: info.PeerKey, PublicIP: info.PublicIP})
			return err
		})
	return list, err
}
