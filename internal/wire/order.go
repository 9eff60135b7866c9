package wire

// OrderKind is what an operator can order every node to do, stage by stage.
type OrderKind string

// The kinds of order.
const (
	Upgrade OrderKind = "upgrade"
	Rebuild OrderKind = "rebuild"
)

// Order is one node's part of such an operation.
type Order struct {
	ID   string    `json:"id"`
	Kind OrderKind `json:"kind"`
}

// OrderResult is how a node's part ended.
type OrderResult struct {
	ID string `json:"id"`
	// Error is empty where it succeeded.
	Error string `json:"error,omitempty"`
}
