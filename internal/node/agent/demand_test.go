package agent

import (
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// startFilling starts an empty node to which the feed gives no more than the first entries.
func startFilling(t *testing.T, first int, entries ...wire.Entry) *rig {
	r := newRig(t, entries...)
	r.withheld, r.child.Control = first, []string{"elsewhere"}
	r.start()
	testkit.Eventually(t, "the node is ready", r.child.Board.Ready)
	return r
}

func (r *rig) fill() {
	r.t.Helper()
	r.with(func() { r.withheld = -1 })
	r.caughtUp()
}

func TestAFillingNodeFetchesOnDemand(t *testing.T) {
	r := startFilling(t, 1, version("wild", 1, "*.x.test"), version("exact", 1, "one.x.test"), version("bad", 1), version("slow", 1), version("late", 1))
	r.comesToServe("wild/1")
	r.poison("bad/1")
	verdict := r.slow("slow/1")
	go func() { verdict <- nil }()
	for host, want := range map[string]any{
		"one.x.test": "exact", "two.x.test": "wild", "slow.test": "slow",
		"none.test": http.StatusNotFound, "bad.test": http.StatusServiceUnavailable,
	} {
		r.finds(host, want)
	}
	r.reported("the node is catching up", func(report wire.Report) bool { return report.Unfit == catchingUp })

	r.restart()
	r.finds("late.test", "late")
	r.with(func() { r.lookupErr = errDown })
	r.finds("three.x.test", http.StatusServiceUnavailable)
	r.finds("other.test", http.StatusServiceUnavailable)
	r.fill()
	r.comesToFind("other.test", http.StatusNotFound)
	r.finds("three.x.test", "wild")
	if r.store.Filling() {
		t.Error("the store is still marked")
	}
}

func TestAFillBeginsWithRecentTenants(t *testing.T) {
	r := newRig(t, version("a", 1), version("b", 1))
	r.withheld, r.recent = 0, []string{"b"}
	r.start()
	r.comesToServe("b/1")
	r.fill()
	r.has("tasted", &r.tasted, "a/1 b/1")
}

func TestAComingHostIsWaitedFor(t *testing.T) {
	r := startFilling(t, 0, version("a", 1))
	r.with(func() {
		r.coming = []string{"b.test"}
		r.answering = sync.OnceFunc(func() { r.put(version("b", 1)) })
	})
	r.finds("b.test", "b")
}

// A node that restarts while it fills reads the log anew, just as its first clients come.
func TestAHostIsFetchedAgainAfterAReplay(t *testing.T) {
	replay := func(r *rig) {
		if err := r.agent.replay(); err != nil {
			r.t.Error(err)
		}
	}
	t.Run("during the lookup", func(t *testing.T) {
		r := startFilling(t, 0, version("a", 1))
		r.with(func() { r.answering = sync.OnceFunc(func() { replay(r) }) })
		r.finds("a.test", "a")
	})
	t.Run("during a slow verdict", func(t *testing.T) {
		r := startFilling(t, 0, version("a", 1))
		r.slow("a/1")
		found := make(chan any)
		go func() { found <- r.find("a.test") }()
		testkit.Eventually(t, "the tenant is held", func() bool {
			held, _ := r.agent.ledger.countHolds()
			return held > 0
		})
		r.with(func() { clear(r.verdicts) })
		replay(r)
		if got := testkit.Receive(t, "the client's answer", found); got != "a" {
			t.Errorf("a.test leads to %v", got)
		}
	})
}

func TestAFloodOfUnknownHostsSharesLookups(t *testing.T) {
	r := startFilling(t, 0, version("a", 1))
	const flood = 2000
	var clients sync.WaitGroup
	for i := range flood {
		clients.Go(func() {
			if got := r.find(fmt.Sprintf("h%d.test", i)); got != http.StatusNotFound {
				t.Errorf("host %d leads to %v", i, got)
			}
		})
	}
	r.finds("a.test", "a")
	clients.Wait()
	if r.stop(); len(r.lookups) > flood/4 {
		t.Errorf("%d hosts took %d lookups", flood, len(r.lookups))
	}
}

func TestRunIsFilledOnlyAtTheHeadOfASettledLog(t *testing.T) {
	r := newRig(t, version("a", 1), version("b", 1), version("c", 1))
	r.unsettled = true
	r.start()
	r.caughtUp()
	if r.finds("d.test", http.StatusServiceUnavailable); r.child.Board.Ready() {
		t.Error("ready before control had settled")
	}
	r.with(func() { r.unsettled = false })
	testkit.Eventually(t, "the node is ready", r.child.Board.Ready)
	r.finds("d.test", http.StatusNotFound)
}

func TestALookupUndoesNothingNewer(t *testing.T) {
	r := startRig(t, version("a", 1, "x.test"), version("b", 1), version("c", 1, "y.test"))
	read, release := make(chan struct{}), make(chan struct{})
	r.with(func() { r.answering = func() { close(read); <-release } })
	done := make(chan error)
	go func() {
		_, err := r.agent.fetchOutOfTurn(t.Context(), wire.Lookup{Names: []string{"a", "b", "c"}}, time.Minute, func(*item) {})
		done <- err
	}()
	<-read
	r.with(func() { r.answering = nil })
	r.follows(version("a", 2), deletion("b"), version("d", 1, "y.test"))
	close(release)
	testkit.Check(t, <-done)
	r.serves("a/2 c/1 d/1")
	r.finds("y.test", "d")
}

func TestDamageIsMendedByName(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1), version("c", 1), version("d", 1), version("e", 1))
	testkit.Check(t, os.Truncate(r.path("images/a"), 30))
	for _, file := range []string{"images/b", "hosts/c.test", "hosts/d.test", "images/e"} {
		testkit.Check(t, os.Remove(r.path(file)))
	}
	testkit.Check(t, os.WriteFile(r.path("hosts/d.test"), nil, 0o600))
	r.follows(deletion("e"))
	r.with(func() { r.requests, r.tasted = nil, nil })
	for _, name := range []string{"a", "b", "c", "e", "../seed"} {
		r.child.Board.Demand.Mend(name)
	}
	r.comesToServe("a/1 b/1 c/1 d/1")
	r.comesToFind("c.test", "c")
	r.comesToFind("d.test", "d")
	r.comesToFind("e.test", http.StatusNotFound)
	if r.has("tasted", &r.tasted, "a/1 b/1"); r.replayed() {
		t.Error("the log was searched")
	}
}

func TestThePreviousImageStandsInUntilControlReturns(t *testing.T) {
	r := startRig(t, version("a", 1))
	r.follows(version("a", 2))
	r.with(func() { r.lookupErr = errDown })
	testkit.Check(t, os.Truncate(r.path("images/a"), 30))
	r.child.Board.Demand.Mend("a")
	r.comesToServe("a/1")
	r.restart()
	r.with(func() { r.lookupErr = nil })
	r.comesToServe("a/2")
}

func TestDamageWithNoStandInIsMendedWhenControlReturns(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1))
	r.follows(version("b", 2))
	r.with(func() { r.lookupErr = errDown })
	for _, name := range []string{"a", "b"} {
		testkit.Check(t, os.Truncate(r.path("images/"+name), 30))
		r.child.Board.Demand.Mend(name)
	}
	testkit.Eventually(t, "b has a stand-in", func() bool { return !r.agent.damaged("b") })
	r.with(func() { r.lookupErr = nil })
	r.comesToServe("a/1 b/2")
}

func TestRebuildReplacesOnlyWhatDiffers(t *testing.T) {
	r := startRig(t, version("stray", 1))
	r.with(func() { r.log, r.entries = "second", nil })
	r.follows(version("a", 1), version("b", 1), version("c", 1), version("d", 1))
	testkit.Check(t, os.Truncate(r.path("images/a"), 30))
	testkit.Check(t, os.Remove(r.path("hosts/b.test")))
	r.with(func() { r.tasted, r.committed = nil, nil })
	testkit.Check(t, r.agent.rebuild(t.Context()))
	r.serves("a/1 b/1 c/1 d/1 stray/1")
	r.finds("b.test", "b")
	r.has("tasted", &r.tasted, "a/1 b/1 c/1 d/1")
	r.has("committed", &r.committed, "a/1")

	verdict := r.slow("c/1")
	go func() { verdict <- errPoison }()
	if err := r.agent.rebuild(t.Context()); err == nil {
		t.Error("a rebuild that refused a tenant succeeded")
	}
	r.serves("a/1 b/1 c/1 d/1 stray/1")
}
