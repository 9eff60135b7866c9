package wire

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// OriginState is what one node makes of an origin.
type OriginState string

// The states, worst first.
const (
	// OriginDown fails too many of its probes.
	OriginDown OriginState = "down"
	// OriginEjected has failed requests, and a worker is sending it none for a while.
	OriginEjected OriginState = "ejected"
	// OriginFailing has failed its latest request, within the last minute.
	OriginFailing OriginState = "failing"
	// OriginHealthy passes its probes, or answered its latest request.
	OriginHealthy OriginState = "healthy"
	// OriginUnknown has no probe running, and has had no request, or none since an earlier failure.
	OriginUnknown OriginState = "unknown"
)

// OriginStates lists the states, worst first.
func OriginStates() []OriginState {
	return []OriginState{OriginDown, OriginEjected, OriginFailing, OriginHealthy, OriginUnknown}
}

// Rank is the state's place in OriginStates.
func (s OriginState) Rank() int { return slices.Index(OriginStates(), s) }

// OriginsQuestion is the Watch.Question that a node answers with an OriginList.
const OriginsQuestion = "origins"

// OriginProbe is what a node's probes of an origin have found.
type OriginProbe struct {
	Time time.Time `json:"time"`
	// Failed is how many of the last Samples failed.
	Failed  int `json:"failed"`
	Samples int `json:"samples"`
	// LatencyMS is smoothed over those that passed.
	LatencyMS float64 `json:"latency_ms,omitempty"`
}

// OriginView is an origin as one node sees it.
type OriginView struct {
	Node  string       `json:"node"`
	State OriginState  `json:"state"`
	Probe *OriginProbe `json:"probe,omitempty"`
	// Failures counts attempts. It and Ejections start again after an hour with none.
	Failures     uint64    `json:"failures"`
	Ejections    uint64    `json:"ejections"`
	EjectedUntil time.Time `json:"ejected_until,omitzero"`
	// LastError is of a request or a probe.
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
}

// OriginHealth is one origin of one group.
type OriginHealth struct {
	Group    string `json:"group"`
	URL      string `json:"url"`
	Priority int    `json:"priority"`
	Weight   int    `json:"weight"`
	// States counts all the nodes that answered. Nodes has MaxOriginViews of them at most, worst first.
	States map[OriginState]int `json:"states,omitempty"`
	Nodes  []OriginView        `json:"nodes"`
}

// MaxOriginViews bounds OriginHealth.Nodes.
const MaxOriginViews = 20

// OriginList is GET /v1/tenants/{name}/origins, and a node's answer for itself.
type OriginList struct {
	Items []OriginHealth `json:"items"`
	// Silent names the nodes that are down or too old, or did not answer in time.
	Silent []string `json:"silent,omitempty"`
	// Partial says that the healthiest origins are left out, as there are too many.
	Partial bool `json:"partial,omitempty"`
}

// Origins returns the health of a tenant's origins.
func (c *Client) Origins(ctx context.Context, tenant string) (*OriginList, error) {
	return fetch[OriginList](ctx, c, call{method: http.MethodGet, path: "/v1/tenants/" + url.PathEscape(tenant) + "/origins"})
}
