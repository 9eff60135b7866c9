package share

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

var plenty = Means{Descriptors: 1 << 20, Memory: 1 << 32}

// stage is a ledger whose turns are given out by hand, one at a time.
type stage struct {
	*Ledger
	t *testing.T
}

func newStage(t *testing.T) stage {
	s := stage{NewLedger(plenty, nil), t}
	s.turns.watch = time.NewTimer(time.Hour) // no lease runs out
	s.turns.running = 1 << 20                // and no turn is free
	return s
}

// line has a piece wait for its turn, and then run work.
func (s stage) line(a *Account, kind Kind, work func(*Turn)) {
	before := a.Waiting()
	go func() {
		if turn, ok := a.Take(kind); ok {
			work(&turn)
		}
	}()
	testkit.Eventually(s.t, "the piece waits", func() bool { return a.Waiting() > before })
}

// open frees one turn.
func (s stage) open() {
	s.turns.mu.Lock()
	defer s.turns.mu.Unlock()
	s.turns.running = s.turns.threads - 1
	s.turns.grant(board.Now())
}

func TestCheapPiecesDoNotQueueBehindAFlood(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var order strings.Builder
	var all sync.WaitGroup
	piece := func(a *Account, kind Kind, mark string, cost time.Duration) {
		all.Add(1)
		s.line(a, kind, func(turn *Turn) {
			order.WriteString(mark)
			turn.began = board.Now() + board.Time(time.Hour) // so that the clock adds nothing
			turn.EndAfter(cost * time.Hour)
			all.Done()
		})
	}
	flood, mate := s.Account("flood"), s.Account("mate")
	for range 4 {
		piece(flood, FullHandshake, "f", 2)
	}
	piece(flood, Sequel, "S", 2)
	for range 3 {
		piece(mate, FullHandshake, "m", 0)
	}
	s.open()
	if all.Wait(); order.String() != "Smmmffff" {
		t.Errorf("the order was %s", order.String())
	}
}

func TestALightTenantDoesNotWaitForTheEndOfALongPiece(t *testing.T) {
	t.Parallel()
	l := NewLedger(plenty, nil)
	l.turns.running, l.turns.begun = runtime.GOMAXPROCS(0), board.Now()-board.Time(time.Second)
	if turn, _ := l.Account("light").Take(FullHandshake); turn.Waited > 0 {
		t.Error("the first waited")
	}
	if turn, _ := l.Account("another").Take(FullHandshake); turn.Waited == 0 {
		t.Error("two ran out of turn at once")
	}
}

func TestAPieceThatNeverEndsLosesItsTurn(t *testing.T) {
	t.Parallel()
	l := NewLedger(plenty, nil)
	for {
		if turn, _ := l.Account("stuck").Take(LaterRequest); turn.Waited > 0 {
			return
		}
	}
}

func TestOnlyTheHeaviestIsShedAndOnlyForOthersSake(t *testing.T) {
	t.Parallel()
	l, now := NewLedger(plenty, nil), board.Now()+board.Time(time.Hour)
	heavy, light := l.Account("heavy"), l.Account("light")
	l.turns.heaviest = heavy
	shed := func(a *Account, behind time.Duration) (kinds int) {
		a.lines[FullHandshake].first = &waiter{since: now - board.Time(behind)}
		for kind := range Sequel + 1 {
			if l.turns.sheds(a, kind, now) && kinds == int(kind) {
				kinds++
			}
		}
		return kinds
	}
	if shed(heavy, time.Minute) != 0 {
		t.Error("a tenant that keeps nobody waiting was shed")
	}
	l.turns.kept = now
	if shed(light, time.Minute) != 0 {
		t.Error("a light tenant was shed")
	}
	for want, behind := range []time.Duration{1500, 2500, 3500, 60_000} {
		if got := shed(heavy, behind*time.Millisecond); got != want {
			t.Errorf("%d ms behind, the %d costliest kinds are shed, want %d", behind, got, want)
		}
	}
}

func TestOnlyACostlyRouteTakesTurnsAndOnlyWhileItIs(t *testing.T) {
	t.Parallel()
	l := NewLedger(plenty, nil)
	a, conn := l.Account("a"), new(Connection)
	serve := func(route int, cost time.Duration) (tookTurn bool) {
		var r Request
		defer r.End()
		if r.Begin(a, conn, 0, board.Now()); r.MayWait() {
			r.Await(route, LaterRequest)
		}
		tookTurn = r.turn.Held()
		r.Work(route)
		r.began = board.Now() - board.Time(cost)
		r.Rest()
		return tookTurn
	}
	const cheap = -time.Hour
	if serve(1, time.Second) || serve(2, cheap) {
		t.Error("a request took a turn with no sign of its cost")
	}
	for i := range pardonAfter + 1 {
		if took := serve(1, cheap); took != (i < pardonAfter) {
			t.Errorf("cheap request %d on a costly route: took a turn is %t", i, took)
		}
	}
}
