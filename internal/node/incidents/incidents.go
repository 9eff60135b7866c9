// Package incidents reads a node's incidents from its board, in any of its processes.
package incidents

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Reader is safe for concurrent use.
type Reader struct {
	board *board.Board
	node  string
	guard *board.Follower[[]wire.Incident]
}

// NewReader returns that of the node with this name.
func NewReader(b *board.Board, node string) *Reader {
	return &Reader{board: b, node: node, guard: board.Follow[[]wire.Incident](&b.Incidents)}
}

// Read returns the latest of the guard and of the breakers, in no order. The list is
// the caller's, but not what its items point to.
func (r *Reader) Read() []wire.Incident {
	guard, _ := r.guard.Latest()
	return slices.Concat(*guard, breaker.Incidents(&r.board.Breakers, r.node))
}
