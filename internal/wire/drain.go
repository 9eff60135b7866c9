package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// DrainKind is what a drain names.
type DrainKind string

// The kinds of drain. That of a site covers whichever nodes are in it.
const (
	DrainNode DrainKind = "node"
	DrainSite DrainKind = "site"
)

// DrainTarget is a node or a site.
type DrainTarget struct {
	Kind DrainKind `json:"kind"`
	Name string    `json:"name"`
}

// String reads "node/ams-1".
func (t DrainTarget) String() string { return string(t.Kind) + "/" + t.Name }

// Covers reports whether a drain of t applies to a node.
func (t DrainTarget) Covers(n *NodeStatus) bool {
	return t.Kind == DrainNode && t.Name == n.Name || t.Kind == DrainSite && t.Name == n.Site
}

// Drain is the operator's word that a node or a site is to get no clients.
type Drain struct {
	DrainTarget
	Since time.Time `json:"since,omitzero"`
	By    string    `json:"by,omitempty"`
	// Nodes are those that it covers now.
	Nodes []string `json:"nodes"`
}

// DrainList is GET /v1/drains. A server has a DrainChange once its Applied has reached that Seq.
type DrainList struct {
	Items      []Drain     `json:"items"`
	DNSServers []DNSServer `json:"dns_servers"`
}

// DrainRequest begins or ends a drain. Its Kind may be empty where the name is only one of the two.
type DrainRequest struct {
	DrainTarget
	Undo bool
	// Confirm allows a drain that leaves no healthy node.
	Confirm bool
	// Wait is how long to wait for the nodes to hear of it.
	Wait time.Duration
}

// DrainChange answers PUT and DELETE /v1/drains/{name}.
type DrainChange struct {
	Drain
	// Changed is false where it was so already.
	Changed bool   `json:"changed"`
	Seq     uint64 `json:"seq"`
	// NoneLeft says that a drain leaves no healthy node outside the standby fleet.
	NoneLeft bool `json:"none_left,omitempty"`
	// StillDrained names, after an undo, those of Nodes that another drain covers.
	StillDrained []string `json:"still_drained,omitempty"`
	// Unconfirmed names the running nodes that have yet to hear of it, if they were waited for.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
}

// Drains lists those that are in force.
func (c *Client) Drains(ctx context.Context) (*DrainList, error) {
	return fetch[DrainList](ctx, c, call{method: http.MethodGet, path: "/v1/drains"})
}

// Drain begins or ends one. An answer of 409 asks for Confirm.
func (c *Client) Drain(ctx context.Context, request DrainRequest) (*DrainChange, error) {
	method, query := http.MethodDelete, url.Values{"kind": {string(request.Kind)}, "wait": {request.Wait.String()}}
	if !request.Undo {
		method = http.MethodPut
		query.Set("confirm", strconv.FormatBool(request.Confirm))
	}
	return fetch[DrainChange](ctx, c, call{method: method, path: "/v1/drains/" + url.PathEscape(request.Name), query: query, hold: request.Wait})
}
