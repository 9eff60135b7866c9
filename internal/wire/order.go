package wire

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// OrderKind is what an operator can order every node to do, stage by stage.
type OrderKind string

// The kinds of order.
const (
	Upgrade OrderKind = "upgrade"
	Rebuild OrderKind = "rebuild"
)

// MaxBinaryPath bounds the path of an upgrade's binary, and MaxOrderError what a
// node says of a failure.
const (
	MaxBinaryPath = 1024
	MaxOrderError = 1024
)

// Order is one node's part of such an operation.
type Order struct {
	ID   string    `json:"id"`
	Kind OrderKind `json:"kind"`
	// Binary is an upgrade's path on the node. Empty means the one that the node
	// was started from.
	Binary string `json:"binary,omitempty"`
	// Undoes is the ID of an upgrade. The node is to return to the binary before it.
	Undoes string `json:"undoes,omitempty"`
}

// OrderResult is how a node's part stands.
type OrderResult struct {
	ID string `json:"id"`
	// Working says that the node has begun, and not ended.
	Working bool `json:"working,omitempty"`
	// Error is empty where it succeeded.
	Error string `json:"error,omitempty"`
	// Trouble is how the node has turned unhealthy since its upgrade succeeded.
	Trouble string `json:"trouble,omitempty"`
}

// OrderRequest is the body of POST /v1/orders.
type OrderRequest struct {
	Kind    OrderKind `json:"kind" enum:"upgrade,rebuild"`
	Binary  string    `json:"binary,omitempty" doc:"An absolute path on each node. By default, the one that the node was started from."`
	Standby bool      `json:"standby,omitempty" doc:"Gives the order to the standby nodes, in place of the others."`
}

// OrderState is how far an order has come, in the fleet or on one node.
type OrderState string

// The states of an order. In the fleet it is working, returning, done, failed or cancelled.
const (
	OrderPending OrderState = "pending"
	OrderWorking OrderState = "working"
	OrderDone    OrderState = "done"
	// OrderReturning is an upgrade that is being undone.
	OrderReturning OrderState = "returning"
	OrderReturned  OrderState = "returned"
	OrderFailed    OrderState = "failed"
	OrderCancelled OrderState = "cancelled"
	// OrderSkipped is the part of a node that was dead or unfit.
	OrderSkipped OrderState = "skipped"
)

// FleetOrder is an order on its way through the stages: GET /v1/orders/{id}.
type FleetOrder struct {
	ID string `json:"id"`
	OrderRequest
	State OrderState `json:"state"`
	// Reason is why it stopped.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Cancelled says that an operator has asked for it to stop.
	Cancelled bool `json:"cancelled,omitempty"`
	// Stage is the furthest that it has reached, and Until when that stage's bake ends.
	Stage int       `json:"stage"`
	Until time.Time `json:"until,omitzero"`
	// Nodes are in order of stage and name.
	Nodes []NodeOrder `json:"nodes"`
}

// Ended reports whether nothing more will come of the order.
func (o *FleetOrder) Ended() bool { return o.State != OrderWorking && o.State != OrderReturning }

// NodeOrder is where one node stands in a FleetOrder.
type NodeOrder struct {
	Name  string     `json:"name"`
	Stage int        `json:"stage"`
	State OrderState `json:"state"`
	// Reason is why it failed, was skipped or is not live.
	Reason string `json:"reason,omitempty"`
	// Version is that of the binary that it last reported.
	Version string `json:"version,omitempty"`
	// Sent is when it was given its part, and Begun says that it has answered.
	Sent  time.Time `json:"sent,omitzero"`
	Begun bool      `json:"begun,omitempty"`
	// Absent is since when it has not been live.
	Absent time.Time `json:"absent,omitzero"`
}

// LatestOrder stands for the ID of the most recent order.
const LatestOrder = "latest"

// Order starts an order.
func (c *Client) Order(ctx context.Context, request OrderRequest) (*FleetOrder, error) {
	return fetch[FleetOrder](ctx, c, call{method: http.MethodPost, path: "/v1/orders", body: request})
}

// GetOrder returns an order's progress.
func (c *Client) GetOrder(ctx context.Context, id string) (*FleetOrder, error) {
	return fetch[FleetOrder](ctx, c, call{method: http.MethodGet, path: "/v1/orders/" + url.PathEscape(id)})
}

// CancelOrder asks for an order to stop.
func (c *Client) CancelOrder(ctx context.Context, id string) (*FleetOrder, error) {
	return fetch[FleetOrder](ctx, c, call{method: http.MethodDelete, path: "/v1/orders/" + url.PathEscape(id)})
}
