package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// NoSite stands, in a query, for the nodes that name no site.
const NoSite = "-"

// MaxPictureSeats bounds the workers on one page of a Picture.
const MaxPictureSeats = 16384

// PictureQuery is the query of GET /v1/fleet.
type PictureQuery struct {
	// Tenant adds its shard to each node, and leaves out standby nodes. Site selects one.
	Tenant, Site  string
	Offset, Limit int
}

// Picture is GET /v1/fleet. For a tenant's token, all of it is of that tenant's seats alone.
type Picture struct {
	// Total and Sites are of the whole fleet, whatever the query.
	Total FleetTally  `json:"total"`
	Sites []SiteTally `json:"sites"`
	// Apart has the first 20 tenants that running nodes serve in cells, and MoreApart counts the rest.
	Apart     []TenantApart `json:"apart,omitempty"`
	MoreApart int           `json:"more_apart,omitempty"`
	// Tenant is the query's. Stopped says that it answers 503 until its next change.
	Tenant  string `json:"tenant,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	// Items is a page of the Matching nodes, worst first. Limit is the size of a full page.
	Items    []NodePicture `json:"items"`
	Matching int           `json:"matching"`
	Limit    int           `json:"limit"`
}

// FleetTally counts nodes and their processes.
type FleetTally struct {
	Nodes   int `json:"nodes"`
	Dead    int `json:"dead,omitempty"`
	Unfit   int `json:"unfit,omitempty"`
	Drained int `json:"drained,omitempty"`
	Standby int `json:"standby,omitempty"`
	// Sick counts the processes besides Workers and Cells that are not healthy.
	Workers map[SeatHealth]int `json:"workers,omitempty"`
	Cells   map[SeatHealth]int `json:"cells,omitempty"`
	Sick    int                `json:"sick,omitempty"`
}

// SiteTally is one site's part of a fleet.
type SiteTally struct {
	Site string `json:"site"`
	FleetTally
}

// TenantApart is a tenant that some nodes serve in cells.
type TenantApart struct {
	Tenant string   `json:"tenant"`
	State  Standing `json:"state"`
	Nodes  int      `json:"nodes"`
}

// NodePicture is one layer of a Picture. A node of an earlier release has no Workers and no Seats.
type NodePicture struct {
	Name string `json:"name"`
	Site string `json:"site,omitempty"`
	// State and those up to Reported are as in NodeStatus.
	State     string        `json:"state"`
	Unfit     string        `json:"unfit,omitempty"`
	Left      bool          `json:"left,omitempty"`
	Drained   bool          `json:"drained,omitempty"`
	Standby   time.Duration `json:"standby,omitempty"`
	Stage     int           `json:"stage,omitempty"`
	Version   string        `json:"version,omitempty"`
	Workers   int           `json:"workers,omitempty"`
	ShardSize int           `json:"shard_size,omitempty"`
	Reported  time.Time     `json:"reported"`
	Workforce
	// Shard has the workers of the query's tenant, sorted, if the node has told its seed.
	Shard []int `json:"shard,omitempty"`
}

// Picture returns the health of the fleet's workers.
func (c *Client) Picture(ctx context.Context, q PictureQuery) (*Picture, error) {
	query := url.Values{"tenant": {q.Tenant}, "site": {q.Site}, "offset": {strconv.Itoa(q.Offset)}, "limit": {strconv.Itoa(q.Limit)}}
	return fetch[Picture](ctx, c, call{method: http.MethodGet, path: "/v1/fleet", query: query})
}
