package wire

import "time"

// ReportEvery is the longest that a node lets pass between two reports, and
// NodeTimeout how long after its last it counts as dead.
const (
	ReportEvery = time.Second
	NodeTimeout = 4 * time.Second
)

// The states of a node. Rollouts wait for, and count on, the live ones alone.
const (
	NodeLive  = "live"
	NodeUnfit = "unfit"
	NodeDead  = "dead"
)

// MaxStage is the highest stage.
const MaxStage = 1000

// MaxReportItems bounds each list of a Report.
const MaxReportItems = 4096

// NodeInfo is what a node says of itself.
type NodeInfo struct {
	Stage    int    `json:"stage"`
	Site     string `json:"site,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Ring     string `json:"ring,omitempty"`
	PublicIP string `json:"public_ip,omitempty"`
	// EgressIPs are as in Node.
	EgressIPs []string `json:"egress_ips,omitempty"`
	// Peer is where the site's other nodes reach it, and PeerKey the Ed25519 public
	// key, in hex, by which they know it.
	Peer    string `json:"peer,omitempty"`
	PeerKey string `json:"peer_key,omitempty"`
	// Version is that of the node's binary.
	Version string `json:"version,omitempty"`
	// Identity tells apart two data folders that are given one name.
	Identity string `json:"identity,omitempty"`
	// Unfit is why rollouts are neither to wait for the node nor to count on it:
	// it is catching up, its disk is full, it has no worker, or it is stopping.
	Unfit string `json:"unfit,omitempty"`
	// Strays counts the tenants that the node serves and control does not know,
	// and StrayNames holds the first ten.
	Strays     int      `json:"strays,omitempty"`
	StrayNames []string `json:"stray_names,omitempty"`
	// Notices are the node's ten latest remarks for the operator, such as that its
	// shield has acted or that it refused a live tenant.
	Notices []string `json:"notices,omitempty"`
	// Mandated is the Latest of the MandateSet that the node has, and Unmet names the
	// tenants whose mandates have yet to take effect there.
	Mandated uint64   `json:"mandated,omitempty"`
	Unmet    []string `json:"unmet,omitempty"`
	// Heeds says that the node asks for Notices, as an earlier release does not, and
	// Left that this is its last report.
	Heeds bool `json:"heeds,omitempty"`
	Left  bool `json:"left,omitempty"`
	// Tails says that the node asks for watches, as an earlier release does not.
	Tails bool `json:"tails,omitempty"`
	// TakesData says that the node follows a DataPlan, as an earlier release does not.
	// Data has the kinds that it has a target or a file for.
	TakesData bool        `json:"takes_data,omitempty"`
	Data      []DataState `json:"data,omitempty"`
	Presence
	// Peak is the node's busiest minute of the last day or so, since its agent started.
	Peak Peak `json:"peak,omitzero"`
	// TunnelPort is where connectors reach it, and TunnelKey the Ed25519 public key, in
	// hex, by which they know it. An earlier release has neither.
	TunnelPort uint16 `json:"tunnel_port,omitempty"`
	TunnelKey  string `json:"tunnel_key,omitempty"`
	// TunnelAddresses are the IP:PORT to dial, best first. With none, it is at control's host.
	TunnelAddresses []string `json:"tunnel_addresses,omitempty"`
	// Workers and ShardSize are as in Node. An earlier release has neither, and sends no Workforce.
	Workers   int `json:"workers,omitempty"`
	ShardSize int `json:"shard_size,omitempty"`
}

// Peak has the highest values of those fields of a Reading.
type Peak struct {
	Rate float64 `json:"rate"`
	Load float64 `json:"load"`
}

// Report is a node's progress and health: PUT /v1/nodes/{name}/report.
//
// It says that every entry up to Applied is prepared or serving, as the entry
// asked, and that the node's gates, judged after it reached Applied, fault no
// tenant: all but for those in Failures and Holding.
type Report struct {
	NodeInfo
	Log     string `json:"log"`
	Applied uint64 `json:"applied"`
	// Workforce is left out while it is as control last heard it. ShardSeed comes with it,
	// once the node can SealShardSeed.
	Workforce *Workforce `json:"workforce,omitempty"`
	ShardSeed []byte     `json:"shard_seed,omitempty"`
	// Failures are repeated until a report that carries them has been answered.
	Failures []Failure `json:"failures,omitempty"`
	// Holding lists every release that the node cannot vouch for yet, such as one
	// that is still being tasted or is suspected of a crash. Each report has all.
	Holding []Hold `json:"holding,omitempty"`
	// Soaked lists releases that have served requests for the whole soak.
	Soaked []TenantRelease `json:"soaked,omitempty"`
	// Used names tenants that have served requests since the last such list.
	Used   []string      `json:"used,omitempty"`
	Orders []OrderResult `json:"orders,omitempty"`
	// Incidents are those that have changed since a report was last answered.
	Incidents []Incident `json:"incidents,omitempty"`
	// OpenIncidents has the IDs of all that are open. Each report has all.
	OpenIncidents []string `json:"open_incidents,omitempty"`
}

// TenantRelease names one release of a tenant.
type TenantRelease struct {
	Name    string `json:"name"`
	Release string `json:"release"`
}

// Hold keeps one release from moving on, and no other.
type Hold struct {
	TenantRelease
	Reason string `json:"reason"`
}

// FailureKind is how a release failed.
type FailureKind string

// The kinds of failure.
const (
	// FailedTasting is a release that the node would not take. It served nothing there.
	FailedTasting FailureKind = "refused"
	// FailedGate is one that made its tenant's errors or latency worse.
	FailedGate FailureKind = "gate"
	// FailedCrashing is one that crashed a process or could not be loaded.
	FailedCrashing FailureKind = "crash"
)

// Failure is a release that a node does not serve, or no longer does.
type Failure struct {
	TenantRelease
	Kind FailureKind `json:"kind"`
	// Reason is a clause for the operator, such as "the taster stopped it: …".
	Reason string `json:"reason"`
}
