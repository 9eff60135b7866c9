package wire

import (
	"net/netip"
	"strings"
)

// MaxRulings bounds the tenants that one node holds in cells.
const MaxRulings = 2048

// Rulings is a node's guard's word, by tenant. A tenant that is not here is served
// by its shard.
type Rulings map[string]Ruling

// Standing is why a tenant is in cells.
type Standing string

// The standings.
const (
	// Suspected is a tenant that is held apart until its cell shows whether it is the culprit.
	Suspected Standing = "suspected"
	// Quarantined is a culprit, or a tenant that the operator holds.
	Quarantined Standing = "quarantined"
	// Expanded is a tenant that has outgrown its shard.
	Expanded Standing = "expanded"
)

// Ruling is where a tenant is served, and what of its traffic is not.
type Ruling struct {
	State Standing `json:"state"`
	// Cells are the seats that serve it in place of its shard.
	Cells  []int   `json:"cells"`
	Blocks []Block `json:"blocks,omitempty"`
}

// Confined reports whether the tenant must stay on this node and in its cells.
func (r *Ruling) Confined() bool { return r.State == Suspected || r.State == Quarantined }

// Block is a crash signature: the requests that fit all the fields that it sets.
type Block struct {
	Client netip.Prefix `json:"client,omitzero"`
	Method string       `json:"method,omitempty"`
	// Path is normalised. With Below, it stands for every path that begins with it.
	Path  string `json:"path,omitempty"`
	Below bool   `json:"below,omitempty"`
}

// Fits reports whether the block stops a request. A handshake has no method and no path.
func (b *Block) Fits(client netip.Addr, method, path string) bool {
	return (!b.Client.IsValid() || b.Client.Contains(client)) && (b.Method == "" || b.Method == method) &&
		(b.Path == "" || b.Path == path || b.Below && strings.HasPrefix(path, b.Path))
}

func (b Block) String() string {
	text := strings.TrimSpace(b.Method + " " + b.Path)
	if b.Below {
		text += "*"
	}
	if text == "" {
		text = "everything"
	}
	switch {
	case b.Client.IsSingleIP():
		text += " from " + b.Client.Addr().String()
	case b.Client.IsValid():
		text += " from " + b.Client.String()
	}
	return text
}

// Mandates are the operator's words on containment, by tenant: the latest for each.
type Mandates map[string]Mandate

// Mandate is one `quarantine` or `release`.
type Mandate struct {
	// ID is different for each. A node acts once on each release.
	ID string `json:"id"`
	// Hold keeps the tenant in quarantine. Without it, the mandate is a release.
	Hold bool `json:"hold,omitempty"`
	// Reason is a clause that says who asked, and why.
	Reason string `json:"reason,omitempty"`
}

// Peer is another node of the site, as the link knows it.
type Peer struct {
	Name string `json:"name"`
	// Usable says that it answers now, and has workers that do.
	Usable bool `json:"usable"`
	// Seed, Workers and ShardSize give its shards. They are empty until it has answered once.
	Seed      []byte `json:"seed,omitempty"`
	Workers   int    `json:"workers,omitempty"`
	ShardSize int    `json:"shard_size,omitempty"`
}
