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
	// Lineage is the Entry.Lineage of the tenant that the token was made for.
	Lineage uint64    `json:"lineage,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Name is the token's, for a control that has lost it.
	Name string `json:"name,omitempty"`
	// Outlived is Token.Outlived. Such a grant is never a stray, since a control that has lost
	// it could not tell its tenant from the next.
	Outlived bool `json:"outlived,omitempty"`
}

// Shelves is the number of parts in which grants travel and are kept. A change sends its whole
// part, so a node needs no log to catch up.
const Shelves = 256

// MaxStrayGrants is the most that one GrantRequest has.
const MaxStrayGrants = 256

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
	// Strays are grants that the node has, and control's shelves lack. Control takes back those
	// that it has not revoked, and answers at once, with Kept alone.
	Strays []Grant `json:"strays,omitempty"`
}

// Grants has some of the shelves that differ from the node's.
type Grants struct {
	Shelves []Shelf `json:"shelves,omitempty"`
	// Kept has those of the request's Strays that are good.
	Kept []Grant `json:"kept,omitempty"`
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
	// Outlived is Token.Outlived.
	Outlived bool `json:"outlived,omitempty"`
	// Store changes when control has lost its database, and so may not know every node.
	Store string `json:"store,omitempty"`
	// Tag changes whenever another field does.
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
	// Dead says that the node has stopped reporting.
	Dead bool `json:"dead,omitempty"`
}

// TunnelNodes returns the nodes, waiting for up to wait while they have that tag.
func (c *Client) TunnelNodes(ctx context.Context, tag string, wait time.Duration) (*TunnelNodes, error) {
	query := url.Values{"tag": {tag}, "wait": {wait.String()}}
	return fetch[TunnelNodes](ctx, c, call{method: http.MethodGet, path: "/v1/tunnel/nodes", query: query, hold: wait})
}
