package wire

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// ChallengeLasts is how long a challenge that is not withdrawn is answered.
const ChallengeLasts = 10 * time.Minute

// NoticeRequest is the body of POST /v1/feed/notices. It is also the node's receipt: the
// purges up to After are on its disk, and the challenges of that moment on its board.
type NoticeRequest struct {
	Node string `json:"node"`
	// Log and After are the Log and Next of the last page, and zero to begin.
	Log   string `json:"log,omitempty"`
	After uint64 `json:"after,omitempty"`
	// Challenges is the Tag of those that the node has, or empty.
	Challenges string `json:"challenges,omitempty"`
	// Data is the Tag of the DataPlan that the node has, or NoDataPlan, and Stage the node's.
	// A node that leaves Data empty is sent no plan.
	Data  string `json:"data,omitempty"`
	Stage int    `json:"stage,omitempty"`
	// Standby, on a standby node, asks for the plan of that delay in place of the stage's.
	Standby time.Duration `json:"standby,omitempty"`
	// Drained is what the node holds itself to be, and Site the node's. A node that leaves
	// Drained out is not told.
	Drained *bool  `json:"drained,omitempty"`
	Site    string `json:"site,omitempty"`
}

// Notices is a page of what every node is to do at once, whatever its stage. Its positions
// are the change log's, but a node keeps them apart, so that no change delays a notice.
type Notices struct {
	Log  string `json:"log"`
	Next uint64 `json:"next"`
	// More says that another page follows at once.
	More bool `json:"more,omitempty"`
	// PurgeAll says that control cannot tell what the node has missed.
	PurgeAll bool    `json:"purge_all,omitempty"`
	Purges   []Purge `json:"purges,omitempty"`
	// Challenges replace those that the node has. They are left out while they are the same.
	Challenges *ChallengeSet `json:"challenges,omitempty"`
	// Data replaces the plan that the node has. It is left out while it is the same.
	Data *DataPlan `json:"data,omitempty"`
	// Standby is as in Feed.
	Standby time.Duration `json:"standby,omitempty"`
	// Drained says whether the node is. It is left out while the node knows.
	Drained *bool `json:"drained,omitempty"`
}

// ChallengeSet is all the challenges that are published.
type ChallengeSet struct {
	Tag   string      `json:"tag"`
	Items []Challenge `json:"items"`
}

// Notices returns those after a position, waiting for up to wait until there are any.
func (c *Client) Notices(ctx context.Context, request NoticeRequest, wait time.Duration) (*Notices, error) {
	query := url.Values{"wait": {wait.String()}}
	return fetch[Notices](ctx, c, call{method: http.MethodPost, path: "/v1/feed/notices", query: query, body: request, hold: wait})
}
