package wire

// LocalNode is the node that shares an admin address with control, under `run`.
// Its methods are safe for concurrent use. Only Where can block, while a filling node fetches the host.
type LocalNode interface {
	// Ready reports whether the node has its tenants and a usable worker, and is not draining.
	Ready() bool
	Describe() Node
	// Where takes a canonical host, and reports false where no tenant has it.
	Where(host string) (Placement, bool)
	// Holds reports whether the node has a tenant, whether or not control knows it.
	Holds(tenant string) bool
	// RecentErrors returns a tenant's latest edge errors, newest first.
	RecentErrors(tenant string) []EdgeError
	// Incidents returns the node's latest, in no order.
	Incidents() []Incident
}

// Node is GET /v1/node.
type Node struct {
	Name      string    `json:"name"`
	Ready     bool      `json:"ready"`
	HTTP      string    `json:"http"`
	HTTPS     string    `json:"https"`
	Workers   int       `json:"workers"`
	ShardSize int       `json:"shard_size"`
	Processes []Process `json:"processes"`
	// Version is that of the binary.
	Version string `json:"version,omitempty"`
	// EgressIPs are the ranges that connections to origins come from, if the node has been given any.
	EgressIPs []string `json:"egress_ips,omitempty"`
	// Notices are the latest things that the node's shield has done, newest first.
	Notices []string `json:"notices,omitempty"`
	// Data is the platform data that it serves.
	Data []NodeData `json:"data,omitempty"`
	// SandboxDefences are what confines its sandboxes, once one has started.
	SandboxDefences []Defence `json:"sandbox_defences,omitempty"`
	// Tunnels is absent unless a token opens a tunnel to the node.
	Tunnels *NodeTunnels `json:"tunnels,omitempty"`
}

// NodeTunnels are those that have a connector to a node.
type NodeTunnels struct {
	Connected  int `json:"connected"`
	Connectors int `json:"connectors"`
	// Streams counts connections to origins, idle ones too.
	Streams int `json:"streams"`
	// Listed has the first MaxNodeTunnels, by tenant and name.
	Listed []NodeTunnel `json:"listed,omitempty"`
}

// MaxNodeTunnels bounds NodeTunnels.Listed.
const MaxNodeTunnels = 40

// NodeTunnel is one tunnel on one node.
type NodeTunnel struct {
	Tenant     string `json:"tenant"`
	Tunnel     string `json:"tunnel"`
	Connectors int    `json:"connectors"`
	Streams    int    `json:"streams"`
}

// Defence is one part of a sandbox's confinement.
type Defence struct {
	Name    string `json:"name"`
	InForce bool   `json:"in_force"`
	// Detail says what it allows, or why it is not in force.
	Detail string `json:"detail"`
}

// NodeData is one kind of a node's platform data.
type NodeData struct {
	Kind    DataKind `json:"kind"`
	Version uint64   `json:"version"`
	// Probation says that the gates are watching it, and Damaged that the node has no sound file of it.
	Probation bool `json:"probation,omitempty"`
	Damaged   bool `json:"damaged,omitempty"`
}

// Process is one process of a node.
type Process struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	PID   int    `json:"pid"`
	// State is starting, running, draining or down.
	State    string `json:"state"`
	Restarts int    `json:"restarts"`
	// The rest are a sandbox's. Tenant is empty while it is blank. Worker is the index of
	// its worker or cell, and absent for the link's. Lowered says that it has the lowest priority.
	Tenant  string `json:"tenant,omitempty"`
	Worker  *int   `json:"worker,omitempty"`
	Lowered bool   `json:"lowered,omitempty"`
}

// Placement is GET /v1/where/{host}.
type Placement struct {
	Tenant      string  `json:"tenant"`
	Quarantined bool    `json:"quarantined"`
	Cells       int     `json:"cells"`
	Layers      []Layer `json:"layers"`
}

// Layer is a tenant's shard on one node.
type Layer struct {
	Node    string `json:"node"`
	Workers []int  `json:"workers"`
	// Only a control with no node of its own gives Site, and the Cells that serve the tenant there.
	Site  string `json:"site,omitempty"`
	Cells []int  `json:"cells,omitempty"`
}
