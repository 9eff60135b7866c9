package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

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
	// Actor and Landed are as in a Version. Deleted marks a deletion.
	Actor   string    `json:"actor,omitempty"`
	Landed  time.Time `json:"landed,omitzero"`
	Deleted bool      `json:"deleted,omitempty"`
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

// RolloutPage is GET /v1/rollouts?tenant=NAME&after=NEXT&limit=N, newest first.
type RolloutPage struct {
	Items []Rollout `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Rollouts returns a page of one tenant's rollouts, or with "" of all that the token may see.
func (c *Client) Rollouts(ctx context.Context, tenant, after string, limit int) (*RolloutPage, error) {
	query := url.Values{"tenant": {tenant}, "after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[RolloutPage](ctx, c, call{method: http.MethodGet, path: "/v1/rollouts", query: query})
}
