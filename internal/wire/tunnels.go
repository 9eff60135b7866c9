package wire

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// TunnelName returns the name in what a user wrote for one, which may be the whole tunnel://NAME.
func TunnelName(text string) string { return strings.TrimPrefix(strings.ToLower(text), "tunnel://") }

// Grant is what a node knows of a tunnel's token.
type Grant struct {
	// Digest is the token's SHA-256. Its first byte is the number of its Shelf.
	Digest []byte `json:"digest"`
	Tenant string `json:"tenant"`
	Tunnel string `json:"tunnel"`
	// Life is the Entry.Life of the tenant that the token was made for.
	Life    uint64    `json:"life,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Shelves is the number of parts in which grants travel and are kept. A change sends its whole
// part, so a node needs no log to catch up, and control keeps no trace of revoked tokens.
const Shelves = 256

// Shelf is one part of the grants.
type Shelf struct {
	Number uint8 `json:"number"`
	// Stamp changes whenever the grants do, and is zero where there are none.
	Stamp  int64   `json:"stamp,omitempty"`
	Grants []Grant `json:"grants,omitempty"`
}

// GrantRequest is the body of POST /v1/feed/grants.
type GrantRequest struct {
	// Stamps has those of the node's shelves that are not empty, by number.
	Stamps map[uint8]int64 `json:"stamps,omitempty"`
}

// Grants has some of the shelves that differ from the node's.
type Grants struct {
	Shelves []Shelf `json:"shelves,omitempty"`
}

// Grants returns shelves that differ, waiting for up to wait until one does.
func (c *Client) Grants(ctx context.Context, request GrantRequest, wait time.Duration) (*Grants, error) {
	query := url.Values{"wait": {wait.String()}}
	return fetch[Grants](ctx, c, call{method: http.MethodPost, path: "/v1/feed/grants", query: query, body: request, hold: wait})
}

// TunnelNodes is GET /v1/tunnel/nodes: all that a connector needs from control. It keeps
// this on disk, so fields are only added.
type TunnelNodes struct {
	// Tenant and Tunnel are those of the caller's token.
	Tenant string `json:"tenant"`
	Tunnel string `json:"tunnel"`
	// Outlived says that the tenant has been deleted since, so that only standby nodes use the tunnel.
	Outlived bool `json:"outlived,omitempty"`
	// Tag changes whenever Nodes do.
	Tag string `json:"tag"`
	// Nodes are in order of name. One that is dead stays until it is forgotten.
	Nodes []TunnelNode `json:"nodes"`
}

// TunnelNode has those fields of a node's NodeInfo by which connectors reach it.
type TunnelNode struct {
	Name      string   `json:"name"`
	Addresses []string `json:"addresses,omitempty"`
	Port      uint16   `json:"port"`
	Key       string   `json:"key"`
}

// TunnelNodes returns the nodes, waiting for up to wait while they have that tag.
func (c *Client) TunnelNodes(ctx context.Context, tag string, wait time.Duration) (*TunnelNodes, error) {
	query := url.Values{"tag": {tag}, "wait": {wait.String()}}
	return fetch[TunnelNodes](ctx, c, call{method: http.MethodGet, path: "/v1/tunnel/nodes", query: query, hold: wait})
}
