// Package tail is a node's part of `bulkhead tail`.
//
// The agent asks control for the watches, and puts them on the board with a lease. A worker
// looks there at each request, so a watch holds on all workers once it is written, and on
// their successors too. What it selects goes by a chute to the agent, and on to control.
// While nobody tails, a worker starts no goroutine and the board's pages stay untouched.
package tail

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	deskName = "requests"
	// These bound the bytes that wait in a worker for the agent, and there for control.
	workerRoom = 4 << 20
	agentRoom  = 8 << 20
)

// posting is what the board's bulletin holds.
type posting struct {
	Until    board.Time              `json:"until"`
	ByTenant map[string][]wire.Watch `json:"by_tenant"`
}

// Tap is a worker's edge.Tails.
type Tap struct {
	posted  *board.Follower[posting]
	waiting *backlog.Requests
	*chute.Crew
}

// Open returns the tap of the worker that child is. It starts nothing yet.
func Open(child *node.Child) *Tap {
	t := &Tap{posted: board.Follow[posting](&child.Board.Watches), waiting: backlog.NewRequests(workerRoom)}
	t.Crew = chute.NewCrew(func(ctx context.Context) { chute.Send(ctx, t.waiting, chute.ToAgent(child, deskName)) })
	return t
}

// Watches implements edge.Tails.
func (t *Tap) Watches(tenant string, life uint64) ([]wire.Watch, uint32) {
	posted, version := t.posted.Latest()
	watches := posted.ByTenant[tenant]
	if len(watches) == 0 || board.Now() > posted.Until {
		return nil, version
	}
	if anothers := func(w wire.Watch) bool { return w.Life != life }; slices.ContainsFunc(watches, anothers) {
		watches = slices.DeleteFunc(slices.Clone(watches), anothers)
	}
	return watches, version
}

// Backlog implements edge.Tails.
func (t *Tap) Backlog() *backlog.Requests {
	t.Start()
	return t.waiting
}
