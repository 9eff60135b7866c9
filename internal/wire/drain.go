package wire

import "time"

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

// Drain is the operator's word that a node or a site is to get no clients.
type Drain struct {
	DrainTarget
	Since time.Time `json:"since,omitzero"`
	By    string    `json:"by,omitempty"`
	// Nodes are those that it covers now.
	Nodes []string `json:"nodes"`
}
