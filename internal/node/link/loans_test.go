package link

import (
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node/link/loan"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// stubPool hands each event back, unless it is down.
type stubPool struct {
	down atomic.Bool
	jobs atomic.Int32
}

func (s *stubPool) Run(job sandbox.Job) sandbox.Outcome {
	if s.jobs.Add(1); s.down.Load() {
		return loan.Unavailable("down")
	}
	return sandbox.Outcome{Result: sandbox.Result{Event: job.Event}, Node: "its own claim"}
}

func (s *stubPool) install(l *link) { l.sandboxes = s }

// lenders is a node whose sandboxes are down, and its peers.
type lenders struct {
	*layer
	worker sandbox.Runner
	peers  map[string]*layer
	pools  map[string]*stubPool
}

// startLenders gives the node a peer of each name. One called "old" is of a release that lends nothing.
func startLenders(t *testing.T, names ...string) *lenders {
	s := &lenders{layer: newLayer(t, "sick", ""), peers: map[string]*layer{}, pools: map[string]*stubPool{}}
	s.worker = loan.Fallback(s.child)
	same(t, "with no link", s.run("shop").Failure.Message, loan.NoLender)
	s.start()
	all := []*layer{s.layer}
	for _, name := range names {
		n := newLayer(t, name, "")
		if s.peers[name], s.pools[name], all = n, new(stubPool), append(all, n); name == "old" {
			n.start()
		} else {
			n.start(s.pools[name].install)
		}
	}
	join(all...)
	return s
}

func (s *lenders) run(tenant string) sandbox.Outcome {
	script, data := &sandbox.Script{Source: "source"}, new(sandbox.Data)
	return s.worker.Run(sandbox.Job{
		Program: &sandbox.Program{
			Owner: sandbox.Owner{Tenant: tenant}, Timeout: sandbox.DefaultTimeout,
			Script: script, ScriptDigest: script.Digest(), Data: data, DataDigest: data.Digest(),
		},
		Event: &sandbox.Event{URI: "/" + tenant}, Deadline: time.Now().Add(sandbox.Patience),
	})
}

func (s *lenders) comesToBorrow(tenant, from string) {
	s.t.Helper()
	testkit.Eventually(s.t, from+" runs the job", func() bool {
		outcome := s.run(tenant)
		return outcome.Node == from && outcome.Event.URI == "/"+tenant
	})
}

// choices returns the names of a tenant's lenders, once it has two.
func (s *lenders) choices(tenant string) (first, second string) {
	var peers []*peer
	testkit.Eventually(s.t, "two peers lend", func() bool { peers = s.lendersFor(tenant); return len(peers) == 2 })
	return peers[0].name, peers[1].name
}

func TestAJobGoesToItsTenantsFirstPeerThatCanRunIt(t *testing.T) {
	t.Parallel()
	s := startLenders(t, "a", "b", "old")
	firsts := map[string]bool{}
	for i := range 20 {
		first, _ := s.choices("tenant-" + strconv.Itoa(i))
		firsts[first] = true
	}
	same(t, "tenants are spread over those that lend", firsts["a"] && firsts["b"] && !firsts["old"], true)
	first, second := s.choices("shop")
	s.comesToBorrow("shop", first)

	s.pools[first].down.Store(true)
	s.comesToBorrow("shop", second)
	s.pools[first].down.Store(false)

	s.peers[first].Board.Rulings.Write(wire.Rulings{"shop": {State: wire.Quarantined}})
	s.comesToBorrow("shop", second)
	s.peers[first].Board.Rulings.Write(wire.Rulings{})

	s.peers[first].stop()
	s.comesToBorrow("shop", second)
	s.stop()
	same(t, "with the link down", loan.IsUnavailable(s.run("shop")), true)
	s.start()
	s.learn(s.peers[second])
	s.peers[second].learn(s.layer)
	s.comesToBorrow("shop", second)
}

func TestASilentPeerIsPassedOverAndRests(t *testing.T) {
	t.Parallel()
	s := startLenders(t, "a", "b")
	first, second := s.choices("shop")
	s.mu.Lock()
	silent := s.link.peers[first]
	silent.borrower.Dial = func(context.Context) (net.Conn, error) {
		conn, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		return conn, nil
	}
	silent.rest.pause = longestRest
	s.mu.Unlock()
	testkit.Eventually(t, "one job tries both", func() bool {
		s.mu.Lock()
		silent.rest.until = time.Time{}
		s.mu.Unlock()
		ran := s.run("shop").Node
		s.mu.Lock()
		defer s.mu.Unlock()
		return ran == second && silent.rest.resting()
	})
	same(t, "it is still asked", slices.Contains(s.lendersFor("shop"), silent), false)
}

func TestAPeerThatIsSlowToRefuseComesLastUntilItServes(t *testing.T) {
	t.Parallel()
	s := startLenders(t, "a", "b")
	first, second := s.choices("shop")
	s.mu.Lock()
	p := s.link.peers[first]
	s.mu.Unlock()
	after := func(waited time.Duration, outcome sandbox.Outcome) string {
		s.judge(p, time.Now().Add(-waited), outcome, nil)
		name, _ := s.choices("shop")
		return name
	}
	same(t, "after a quick refusal", after(-time.Hour, loan.Unavailable("")), first)
	same(t, "after a slow one", after(time.Hour, loan.Unavailable("")), second)
	same(t, "after a run", after(0, sandbox.Outcome{}), first)
	same(t, "after a slow refusal beside that run", after(time.Hour, loan.Unavailable("")), first)
}

func TestARestEndsOnlyWhenItsPauseIsOverAndGrows(t *testing.T) {
	t.Parallel()
	var r rest
	for range 10 {
		before := r.pause
		r.begin()
		r.begin() // jobs that were under way together fail together
		same(t, "the pause", r.pause, min(max(2*before, firstRest), longestRest))
		r.until = time.Now().Add(time.Hour)
		same(t, "it ends early", r.end(), false)
		r.until = time.Now().Add(-time.Second)
		same(t, "it rests until it is heard", r.resting() && r.end() && !r.resting(), true)
	}
}

func TestAConfinedTenantsJobsStayOnItsNode(t *testing.T) {
	t.Parallel()
	s := startLenders(t, "a")
	s.Board.Rulings.Write(wire.Rulings{"shop": {State: wire.Suspected}, "blog": {State: wire.Quarantined}, "big": {Cells: []int{2}}})
	testkit.Eventually(t, "the peer lends", func() bool { return s.run("shop").Failure.Message != loan.NoLender })
	same(t, "both are refused", loan.IsUnavailable(s.run("shop")) && loan.IsUnavailable(s.run("blog")), true)
	same(t, "the peer's jobs", s.pools["a"].jobs.Load(), 0)
	s.comesToBorrow("big", "a")
}
