package wire

import (
	"context"
	"net/http"
	"net/url"
)

// MaxMembers bounds the nodes of a site that are each other's layers.
const MaxMembers = 64

// Members is GET /v1/feed/members: the first MaxMembers, by name, of a site's nodes
// that have a peer address. One that is dead stays until it is forgotten.
type Members struct {
	Site  string   `json:"site"`
	Items []Member `json:"items"`
}

// Member is one node of a site. The fields are those of its NodeInfo.
type Member struct {
	Name     string `json:"name"`
	Peer     string `json:"peer"`
	PeerKey  string `json:"peer_key"`
	PublicIP string `json:"public_ip,omitempty"`
}

// PeerEntry is an item of the Peers bulletin.
type PeerEntry struct {
	Peer
	PeerPorts
	// Lends says that its sandboxes would take a job now.
	Lends bool `json:"lends,omitempty"`
}

// PeerPorts are those at which clients reach a peer. They are zero until it has answered.
type PeerPorts struct {
	HTTPPort  uint16 `json:"http_port,omitempty"`
	HTTPSPort uint16 `json:"https_port,omitempty"`
}

// IsLayer reports whether the node is one of its site's Members.
func (n *NodeInfo) IsLayer() bool { return n.Peer != "" && n.PeerKey != "" }

// Members lists the nodes of a site.
func (c *Client) Members(ctx context.Context, site string) (*Members, error) {
	return fetch[Members](ctx, c, call{method: http.MethodGet, path: "/v1/feed/members", query: url.Values{"site": {site}}})
}
