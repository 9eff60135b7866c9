package wire

import "time"

// IncidentKind is what went wrong.
type IncidentKind string

// The kinds of incident.
const (
	// Crash is a process that ended by its own fault, and Hang one that stopped working.
	Crash IncidentKind = "crash"
	Hang  IncidentKind = "hang"
	// Killed and Frozen are the same, by a signal from outside.
	Killed IncidentKind = "killed"
	Frozen IncidentKind = "frozen"
	// CPUBurn and MemoryGrowth are what the traffic served does not explain.
	CPUBurn        IncidentKind = "cpu"
	MemoryGrowth   IncidentKind = "memory"
	HandshakeFlood IncidentKind = "handshake_flood"
	// HeavyLoad is a well-behaved tenant that has outgrown its shard.
	HeavyLoad IncidentKind = "load"
	// ByOperator is a `quarantine`, and BadRelease one that the shield or control asked for.
	ByOperator IncidentKind = "operator"
	BadRelease IncidentKind = "bad_release"
	// FeatureOff is a feature's breaker that has opened.
	FeatureOff IncidentKind = "breaker"
)

// IncidentState is how an incident stands.
type IncidentState string

// The states of an incident. Only one that has not Ended can change.
const (
	// Investigating has no culprit yet, and NoCulprit has ended without one.
	Investigating IncidentState = "investigating"
	NoCulprit     IncidentState = "no_culprit"
	// Contained has its tenant in cells or its feature off, and Resolved no longer.
	Contained IncidentState = "contained"
	Resolved  IncidentState = "resolved"
)

// MaxEvidence bounds an incident's evidence. The first and the latest items are kept.
const MaxEvidence = 16

// Incident is one piece of trouble on one node: an item of GET /v1/incidents.
type Incident struct {
	// ID is unique in the fleet, and Revision grows with each change.
	ID       string        `json:"id"`
	Revision int           `json:"revision"`
	Node     string        `json:"node"`
	Kind     IncidentKind  `json:"kind"`
	State    IncidentState `json:"state"`
	// Tenant is set only once it has been named. A suspect is never here.
	Tenant  string `json:"tenant,omitempty"`
	Feature string `json:"feature,omitempty"`
	// Summary is one sentence for the operator.
	Summary string    `json:"summary"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	Ended   time.Time `json:"ended,omitzero"`
	// Blocks are the crash signatures in force, as text.
	Blocks   []string   `json:"blocks,omitempty"`
	Evidence []Evidence `json:"evidence"`
}

// Evidence is one thing that was seen or done.
type Evidence struct {
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Process is such as "worker 3" or "cell 8".
	Process string `json:"process,omitempty"`
	// Detail may hold a client's address and a path, but no query and no other tenant's name.
	Detail string `json:"detail"`
	// Suspects are for the operator alone, the likeliest first.
	Suspects []string `json:"suspects,omitempty"`
}
