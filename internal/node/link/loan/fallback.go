package loan

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// fallback is a worker's way to other nodes' sandboxes.
type fallback struct {
	link     *board.Process
	peers    *board.Follower[[]wire.PeerEntry]
	confined func(tenant string) bool
	borrower Borrower
	// silentAt is the board.Time at which the link last failed to answer.
	silentAt atomic.Int64
}

// Fallback returns the runner that sends a worker's jobs to its link. Where the board shows
// that no peer would take one, it answers Unavailable without a system call.
func Fallback(child *node.Child) sandbox.Runner {
	f := &fallback{
		link:  node.Service{Role: node.Link}.On(child.Board),
		peers: board.Follow[[]wire.PeerEntry](&child.Board.Peers), confined: Confined(child.Board),
	}
	f.borrower.Dial = func(ctx context.Context) (net.Conn, error) {
		return node.Desk{Seed: child.Seed, PID: f.link.LastRan()}.Dial(ctx)
	}
	return f
}

// Confined returns a function that reports whether a node's guard keeps a tenant in its shard.
func Confined(b *board.Board) func(tenant string) bool {
	follower := board.Follow[wire.Rulings](&b.Rulings)
	return func(tenant string) bool {
		rulings, _ := follower.Latest()
		ruling := (*rulings)[tenant]
		return ruling.Confined()
	}
}

// Run implements sandbox.Runner.
func (f *fallback) Run(job sandbox.Job) sandbox.Outcome {
	if peers, _ := f.peers.Latest(); !slices.ContainsFunc(*peers, func(p wire.PeerEntry) bool { return p.Lends }) {
		return Unavailable(NoLender)
	}
	if f.confined(job.Owner.Tenant) {
		return Unavailable(barred)
	}
	// A link that has failed to answer is not asked again until it shows life.
	if alive := f.link.Alive.Load(); alive <= f.silentAt.Load() || board.Now().Sub(board.Time(alive)) > board.SilentAfter {
		return Unavailable("this node's link does not answer")
	}
	outcome, err := f.borrower.Borrow(job)
	if errors.Is(err, errSilent) {
		f.silentAt.Store(int64(board.Now()))
	}
	return outcome
}
