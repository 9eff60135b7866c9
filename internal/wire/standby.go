package wire

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// The delays of standby nodes, which count in whole milliseconds.
const (
	DefaultStandby = 24 * time.Hour
	MaxStandby     = 30 * 24 * time.Hour
	// MaxStandbyDelays bounds the different delays of one fleet.
	MaxStandbyDelays = 8
)

// CatchingUp is the Unfit of a node that has yet to reach the head of its log.
const CatchingUp = "it is catching up"

// LayerGroup names the nodes that are each other's layers: a site's ordinary ones, or
// its standby ones of one delay.
func (n *NodeInfo) LayerGroup() string {
	if n.Standby == 0 {
		return n.Site
	}
	return n.Site + " (standby " + n.Standby.String() + ")"
}

// StandbyList is GET /v1/tenants/{name}/standby.
type StandbyList struct {
	// Critical says that the release which every stage serves is marked so.
	Critical bool `json:"critical"`
	// Items has one for each delay among the standby nodes, shortest first. It is empty
	// for a tenant that has never been critical.
	Items []StandbyStatus `json:"items"`
}

// StandbyStatus is where a tenant stands on the standby nodes of one delay.
type StandbyStatus struct {
	Delay time.Duration `json:"delay" doc:"In nanoseconds."`
	// Version is the one that they are to serve, or zero.
	Version uint64 `json:"version,omitempty"`
	// Applied says that the nodes have it, and Whole is as in CriticalTenant.
	Applied bool `json:"applied,omitempty"`
	Whole   bool `json:"whole,omitempty"`
	// NextDue is when the next change is due, or zero. That brings NextVersion, which is
	// Version again for a change of the template, or else is Removing the tenant.
	NextDue     time.Time `json:"next_due,omitzero"`
	NextVersion uint64    `json:"next_version,omitempty"`
	Removing    bool      `json:"removing,omitempty"`
	// Problems say why a release that has aged is not served.
	Problems []string `json:"problems,omitempty"`
}

// Standby returns where a tenant stands on the standby fleet.
func (c *Client) Standby(ctx context.Context, tenant string) (*StandbyList, error) {
	return fetch[StandbyList](ctx, c, call{method: http.MethodGet, path: "/v1/tenants/" + url.PathEscape(tenant) + "/standby"})
}
