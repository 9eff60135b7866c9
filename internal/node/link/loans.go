package link

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// maxLenders bounds the peers that one job is offered to.
	maxLenders = 3
	// lastFor is how long a peer that is slow to refuse comes after the others.
	lastFor = 10 * time.Second
	// A peer that does not answer rests for firstRest, and twice as long each time until it does.
	firstRest, longestRest = 100 * time.Millisecond, 3 * time.Second
)

// rest keeps jobs from a peer that has not answered one, until a pause is over and it has been
// heard from since. So a frozen peer is waited for once.
type rest struct {
	until time.Time
	pause time.Duration
}

func (r *rest) resting() bool { return !r.until.IsZero() }

func (r *rest) begin() {
	if !r.resting() {
		r.pause = min(max(2*r.pause, firstRest), longestRest)
		r.until = time.Now().Add(r.pause)
	}
}

// end is for when the peer is heard. It reports whether that ends a rest.
func (r *rest) end() bool {
	over := r.resting() && time.Now().After(r.until)
	if over {
		r.until = time.Time{}
	}
	return over
}

func (p *peer) lends() bool { return p.usable() && p.health.Lends && !p.rest.resting() }

// openDesk takes the jobs of this node's workers, until the function that it returns is called.
func (l *link) openDesk() (shut func()) {
	desk, err := node.Desk{Seed: l.Seed, PID: os.Getpid()}.Open(func(conn net.Conn) {
		l.lender.Serve(l.draining, conn, loan.Terms{Bars: l.confined, Run: l.borrow})
	})
	if err != nil {
		l.Logger.Warn("other nodes cannot run this node's actions when its sandboxes are down", "error", err)
		return func() {}
	}
	return func() { _ = desk.Close() }
}

// lend runs the jobs that a peer sends on a lane.
func (l *link) lend(p *peer, ln *line) {
	if l.sandboxes != nil {
		l.lender.Serve(l.draining, ln, loan.Terms{Name: p.name, Bars: l.confined, Run: l.sandboxes.Run})
	}
}

// borrow has a peer run a worker's job.
func (l *link) borrow(job sandbox.Job) sandbox.Outcome {
	outcome := loan.Unavailable(loan.NoLender)
	for _, p := range l.lendersFor(job.Owner.Tenant) {
		began := time.Now()
		var err error
		outcome, err = p.borrower.Borrow(job)
		l.judge(p, began, outcome, err)
		if outcome.Node = ""; !loan.IsUnavailable(outcome) {
			outcome.Node = p.name
			break
		}
	}
	return outcome
}

// lendersFor returns the peers to try: those of this zone first, in an order that is the
// tenant's own and the same on every node, so that its sandbox there stays warm.
func (l *link) lendersFor(tenant string) []*peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	type lender struct {
		*peer
		tier int
		rank uint64
	}
	var all []lender
	for _, p := range l.peers {
		tier := l.abroad(p)
		if time.Now().Before(p.lastUntil) {
			tier += 2
		}
		if p.lends() {
			all = append(all, lender{p, tier, xxhash.Sum64String(tenant + " " + p.name)})
		}
	}
	slices.SortFunc(all, func(a, b lender) int { return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.rank, b.rank)) })
	peers := make([]*peer, min(len(all), maxLenders))
	for i := range peers {
		peers[i] = all[i].peer
	}
	return peers
}

// judge notes what a peer has made of a job. One that is slow to refuse it, and has served no
// other meanwhile, may have no sandboxes or only be starting them. So it is still asked, but last.
func (l *link) judge(p *peer, asked time.Time, outcome sandbox.Outcome, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		p.rest.begin()
		l.changed()
		return
	}
	now := time.Now()
	if p.rest.pause = 0; !loan.IsUnavailable(outcome) {
		p.servedAt, p.lastUntil = now, time.Time{}
	} else if now.Sub(asked) > loan.Silence && p.servedAt.Before(asked) {
		p.lastUntil = now.Add(lastFor)
	}
}

// loanLane closes with no farewell.
type loanLane struct{ *line }

func (ln loanLane) Close() error { return ln.NetConn().Close() }

func (l *link) dialLender(ctx context.Context, p *peer) (net.Conn, error) {
	l.mu.Lock()
	watching := p.watching
	l.mu.Unlock()
	if watching == nil {
		return nil, errNoAddress
	}
	ln, err := l.dial(ctx, p, watching.RemoteAddr().String())
	if err != nil {
		return nil, err
	}
	if err := ln.send(frameLoans, nil); err != nil {
		ln.cut()
		return nil, err
	}
	return loanLane{ln}, nil
}
