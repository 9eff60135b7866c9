package link

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	// maxLenders bounds the peers that one job is offered to.
	maxLenders = 3
	// A peer that fails a job rests for firstRest, and twice as long each time until it serves one.
	firstRest, longestRest = 100 * time.Millisecond, 10 * time.Second
)

// rest keeps jobs from a peer that has failed one, until a pause is over and it has been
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
	desk := loan.Desk{Seed: l.Seed, PID: os.Getpid()}
	listener, err := desk.Listen()
	if err != nil {
		l.Logger.Warn("other nodes cannot run this node's actions when its sandboxes are down", "error", err)
		return func() {}
	}
	go func() {
		for conn := range callers(listener) {
			go func() {
				defer conn.Close()
				if desk.Admits(conn) {
					l.lender.Serve(l.draining, conn, loan.Terms{Bars: l.confined, Run: l.borrow})
				}
			}()
		}
	}()
	return func() { _ = listener.Close() }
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
		if outcome.Node = ""; !loan.IsUnavailable(outcome) {
			l.served(p)
			outcome.Node = p.name
			break
		}
		// A quick refusal costs nothing. A slow one is from a peer whose own sandboxes are down.
		if err != nil || time.Since(began) > loan.Silence {
			l.failed(p)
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
		abroad int
		rank   uint64
	}
	var all []lender
	for _, p := range l.peers {
		if p.lends() {
			all = append(all, lender{p, l.abroad(p), xxhash.Sum64String(tenant + " " + p.name)})
		}
	}
	slices.SortFunc(all, func(a, b lender) int { return cmp.Or(cmp.Compare(a.abroad, b.abroad), cmp.Compare(a.rank, b.rank)) })
	peers := make([]*peer, min(len(all), maxLenders))
	for i := range peers {
		peers[i] = all[i].peer
	}
	return peers
}

func (l *link) served(p *peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.rest.pause = 0
}

func (l *link) failed(p *peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.rest.begin()
	l.changed()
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
