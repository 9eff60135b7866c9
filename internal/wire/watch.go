package wire

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// While there are watches, control tells each node of them every WatchEvery. A node that is
// not told keeps them for WatchLease, so a control that restarts misses nothing.
const (
	WatchEvery = 2 * time.Second
	WatchLease = 15 * time.Second
)

// One WatchRequest has up to MaxFirstReceipts, each with up to MaxRecent errors or MaxAnswerBytes.
const (
	MaxRecent        = 100
	MaxFirstReceipts = 8
	MaxAnswerBytes   = 64 << 10
)

// Watch asks nodes for one tenant's recent errors, and then for its requests as they end.
type Watch struct {
	// ID stays the same when a tail is resumed, and Turn does not. Each Turn is sent the recent errors.
	ID     string `json:"id"`
	Turn   string `json:"turn,omitempty"`
	Tenant string `json:"tenant"`
	// Life is the Entry.Life of the tenant that is meant.
	Life   uint64        `json:"life,omitempty"`
	Filter RequestFilter `json:"filter,omitzero"`
	// Recent is how many of those errors it wants, and EdgeOnly that it wants only the edge's own.
	Recent   int  `json:"recent,omitempty"`
	EdgeOnly bool `json:"edge_only,omitempty"`
	// Question, if set, names something else that the node is to say of the tenant.
	Question string `json:"question,omitempty"`
	// Once says that it wants nothing more.
	Once bool `json:"once,omitempty"`
}

// WatchRequest is the body of POST /v1/feed/watches.
type WatchRequest struct {
	Node string `json:"node"`
	// Tag is that of the last WatchSet, or empty for an answer at once.
	Tag      string         `json:"tag,omitempty"`
	Receipts []WatchReceipt `json:"receipts,omitempty"`
}

// WatchReceipt says that a node's workers follow a watch.
type WatchReceipt struct {
	Watch string `json:"watch"`
	Turn  string `json:"turn"`
	// First is set in the agent's first for the turn, which has the recent errors.
	First  bool            `json:"first,omitempty"`
	Recent []RequestRecord `json:"recent,omitempty"`
	// Answer is to the Question, unless the node does not know that.
	Answer json.RawMessage `json:"answer,omitempty"`
}

// WatchSet is all the fleet's watches.
type WatchSet struct {
	Tag   string  `json:"tag"`
	Items []Watch `json:"items,omitempty"`
	// Partial says that control has just started, so the node is to keep its others for now.
	Partial bool `json:"partial,omitempty"`
}

// WatchLog is some of one watch's requests. Those with a status of 500 or more have a lane
// of their own at every step, so no flood of others crowds them out.
type WatchLog struct {
	Watch  string      `json:"watch"`
	Served RequestLane `json:"served,omitzero"`
	Failed RequestLane `json:"failed,omitzero"`
}

// RequestLane is requests, oldest first, and a count of those that were dropped.
type RequestLane struct {
	Lines   []RequestRecord `json:"lines,omitempty"`
	Dropped int             `json:"dropped,omitempty"`
}

// RequestBatch is the body of POST /v1/feed/requests. It has the limits of a LogBatch.
type RequestBatch struct {
	// ID is random, and the same when a batch is sent again.
	ID   string     `json:"id"`
	Node string     `json:"node"`
	Logs []WatchLog `json:"logs"`
}

// Watches gives control a node's receipts and returns the watches, waiting for up to wait until there is a new one.
func (c *Client) Watches(ctx context.Context, request WatchRequest, wait time.Duration) (*WatchSet, error) {
	query := url.Values{"wait": {wait.String()}}
	return fetch[WatchSet](ctx, c, call{method: http.MethodPost, path: "/v1/feed/watches", query: query, body: request, hold: wait})
}

// SendRequests gives control the requests that a node's watches have selected.
func (c *Client) SendRequests(ctx context.Context, batch RequestBatch) error {
	return c.do(ctx, call{method: http.MethodPost, path: "/v1/feed/requests", body: batch}, nil)
}
