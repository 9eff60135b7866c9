package ingress

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// toFirst makes worker 0 the less loaded, and brings a connection.
func (r *rig) toFirst() {
	r.Board.Seats[1].Connections.Store(100)
	r.arrive("a", visitor{})
}

func TestAFrozenWorkerIsAvoidedUntilItBeats(t *testing.T) {
	r := newRig(t)
	r.toFirst()
	r.pass(60 * time.Millisecond)
	r.arrive("a", visitor{})
	r.claims(1, 2)
	if stale := r.claims(0, 0); stale != 1 || !r.Board.Seats[0].Ignoring(r.now) {
		t.Errorf("it has %d stale offers, and the board says %v", stale, r.Board.Seats[0].Ignoring(r.now))
	}
	r.runs(0)
	r.arrive("a", visitor{})
	r.claims(0, 1)
}

func TestADeadWorkersQueueMovesAtOnce(t *testing.T) {
	r := newRig(t)
	r.toFirst()
	r.Board.Seats[0].SetState(board.Starting)
	r.pass(0)
	r.claims(1, 1)
}

func TestATroubledWorkerIsASecondChoice(t *testing.T) {
	r := newRig(t)
	r.Board.Seats[0].Advice.TroubledUntil.Store(int64(r.now) + int64(time.Second))
	r.toFirst()
	r.claims(1, 1)
	r.Board.Seats[1].SetState(board.Down)
	r.arrive("a", visitor{})
	r.claims(0, 1)
}

func TestTwoBusyWorkersDoNotEachLoseAnOfferBeforeTheirTurn(t *testing.T) {
	r := newRig(t)
	r.toFirst()
	for turn := 1; r.queue[0].to != turn%2; turn++ {
		if r.runs(turn % 2); turn > 6 {
			t.Fatal("the offer is always with the other worker")
		}
		r.pass(120 * time.Millisecond)
	}
}

func TestQueuedConnectionsFollowTheRulings(t *testing.T) {
	r := newRig(t)
	r.toFirst()
	r.rule("a", wire.Suspected, cellA)
	r.claims(0, 0)
	r.runs(cellB)
	r.rule("a", wire.Suspected, cellB)
	r.claims(cellA, 0)
	r.claims(cellB, 1)

	r.channels[cellB].open = false
	r.arrive("a", visitor{})
	r.claims(0, 1)
}

func TestGrowthCellsGetEvenPartsWhileOneStarts(t *testing.T) {
	r := newRig(t)
	r.runs(cellA)
	r.Board.Seats[cellB].SetState(board.Starting)
	r.Board.Seats[cellB].Connections.Store(50) // an earlier process's
	r.linked().rule("a", wire.Expanded, cellA, cellB)
	for range 20 {
		r.arrive("a", visitor{})
	}
	r.claims(cellA, 10)
	r.pass(300 * time.Millisecond)
	r.claims(cellB, 10)
}

func TestACellsBackOffIsWaitedThroughOnlyIfShort(t *testing.T) {
	r := newRig(t)
	dueIn := func(d time.Duration) { r.Board.Seats[cellA].Advice.DueAt.Store(int64(r.now) + int64(d)) }
	r.linked().rule("a", wire.Quarantined, cellA)
	dueIn(time.Second)
	r.arrive("a", visitor{})
	r.pass(time.Second)
	r.claims(cellA, 1)

	dueIn(time.Second)
	waiting := r.arrive("a", visitor{})
	dueIn(7500 * time.Millisecond)
	r.pass(0)
	for _, text := range []string{r.answerTo(waiting), r.answerTo(r.arrive("a", visitor{}))} {
		if !strings.HasPrefix(text, "HTTP/1.1 503 ") || !strings.Contains(text, "\r\nRetry-After: 8\r\n") {
			t.Errorf("got %q", text)
		}
	}
	r.arrive("a", visitor{kind: handoff.Idle})
	if idle := r.byAge.Back().Value.(*visitor); idle.refused || len(r.queue)+r.allStranded != 0 {
		t.Errorf("an idle connection is %+v, and %d wait", idle, len(r.queue))
	}
}

func TestOneTenantsWaitingConnectionsLeaveRoom(t *testing.T) {
	r := newRig(t)
	r.rule("a", wire.Quarantined, cellA)
	for range 2 * r.capacity {
		r.arrive("a", visitor{})
	}
	if len(r.queue) > r.capacity/2 || r.held() >= r.capacity {
		t.Errorf("it has %d of %d descriptors, and %d are held", len(r.queue), r.capacity, r.held())
	}
	r.toFirst()
	r.arrive("b", visitor{})
	r.claims(0, 1)
}

func TestWithEveryWorkerFrozenConnectionsGoToTheLink(t *testing.T) {
	r := newRig(t).linked()
	r.toFirst()
	r.pass(140 * time.Millisecond)
	r.claims(linkIndex, 0)
	r.pass(20 * time.Millisecond)
	r.claims(linkIndex, 1)
	r.pass(100 * time.Millisecond)
	for range 100 {
		r.arrive("a", visitor{})
		r.claims(linkIndex, 1)
		r.pass(30 * time.Millisecond)
	}
	if stale, counted := r.claims(0, 0)+r.claims(1, 0), r.counters.Counters[board.Forwarded].Load(); stale != 2 || counted != 101 || r.Board.Serves(r.now) {
		t.Errorf("%d stale offers, %d counted, and the node serves: %v", stale, counted, r.Board.Serves(r.now))
	}
}

func TestWhatIsNeverForwarded(t *testing.T) {
	r := newRig(t).linked()
	r.rule("suspect", wire.Suspected, cellA)
	r.pass(2 * time.Second)
	r.arrive("suspect", visitor{})
	r.arrive("a", visitor{peer: message.Peer{Forwarded: true}})
	r.pass(2 * time.Second)
	r.Board.Peers.Write([]wire.Peer{{Name: "down"}})
	r.arrive("a", visitor{})
	if r.pass(2 * time.Second); r.claims(linkIndex, 0) != 0 {
		t.Error("the link was made an offer")
	}
}

func TestATenantThatMayHaveHungItsWorkersAwaitsTheGuard(t *testing.T) {
	r := newRig(t).linked()
	trail := r.Board.Seats[0].Crumbs.NewTrail()
	trail.Begin(new(board.NewName("a")), board.Routing, r.now)
	trail.Begin(new(board.NewName("b")), board.Forwarding, r.now+1)
	r.arrive("a", visitor{})
	r.arrive("b", visitor{})
	r.pass(time.Second)
	r.claims(linkIndex, 1)
	r.pass(time.Second) // and the guard has said nothing
	r.claims(linkIndex, 1)

	r.runs(0)
	r.SupervisorPID = -1
	r.arrive("a", visitor{})
	r.pass(200 * time.Millisecond)
	r.claims(linkIndex, 1)
}
