package wire

import "time"

// RolloutState is how far a change has come.
type RolloutState string

// The states of a rollout. A live one can still be rolled back, until it has soaked.
const (
	Rolling RolloutState = "rolling"
	Live    RolloutState = "live"
	// Rejected is a change that a node refused before any had served it.
	Rejected RolloutState = "rejected"
	// RolledBack is one that some node had served.
	RolledBack RolloutState = "rolled_back"
)

// Rollout is one change on its way to the nodes: GET /v1/rollouts/{id}.
type Rollout struct {
	ID string `json:"id"`
	Ref
	Version uint64       `json:"version"`
	State   RolloutState `json:"state"`
	// Reason is why it failed or, while it rolls, what holds it up, if anything does.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Stages shows its progress while it rolls.
	Stages []StageProgress `json:"stages,omitempty"`
	// LeftBehind counts the tenants that a template's change failed for, and that
	// serve on with its earlier version. Failures holds the first of them.
	LeftBehind int             `json:"left_behind,omitempty"`
	Failures   []TenantFailure `json:"failures,omitempty"`
}

// TenantFailure is why a template's change failed for one of its tenants.
type TenantFailure struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// StageState is what a change is doing in one stage.
type StageState string

// The states of a change in a stage, in their order.
const (
	StagePending    StageState = "pending"
	StagePreparing  StageState = "preparing"
	StageCommitting StageState = "committing"
	StageBaking     StageState = "baking"
	StagePassed     StageState = "passed"
)

// StageProgress is a rollout in one stage. For a template, State is that of the
// tenants which have come least far.
type StageProgress struct {
	Stage int        `json:"stage"`
	State StageState `json:"state"`
	// Nodes counts the stage's nodes, and LiveNodes those that rollouts count on.
	Nodes     int `json:"nodes"`
	LiveNodes int `json:"live_nodes"`
	// Tenants counts those that the change is for, and Serving those that have it here.
	Tenants int `json:"tenants"`
	Serving int `json:"serving"`
	// Until is when the bake ends.
	Until time.Time `json:"until,omitzero"`
}
