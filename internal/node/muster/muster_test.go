package muster

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTheRollTellsEachHealth(t *testing.T) {
	b, file, err := board.Create(9)
	testkit.Check(t, err)
	defer file.Close()
	const supervisor = 100
	now, clocks := board.Time(time.Hour), map[int]time.Duration{supervisor: 1}
	roll := New(&node.Child{Board: b})
	roll.cpu = func(pid int) time.Duration { return clocks[pid] }
	for i := range node.Services {
		b.Services[i].SetState(board.Running)
	}
	b.Services[0].PID.Store(supervisor)
	second := func() {
		now += board.Time(time.Second)
		for i, w := range b.Workers {
			w.PID.Store(int32(i + 1))
			w.SetState(board.Running)
			w.Beat.Store(int64(now))
		}
	}
	second()
	idle := roll.Call(now)
	second()
	if again := roll.Call(now); !reflect.DeepEqual(idle, again) || len(idle.Seats) != 9 || idle.Sick != nil {
		t.Errorf("an idle node said %+v, and then %+v", idle, again)
	}

	second()
	w := b.Workers
	clocks[2], clocks[3], clocks[4] = 600*time.Millisecond, 950*time.Millisecond, 200*time.Millisecond
	w[1].Load.Requests.Add(500)
	w[3].Beat.Store(0)
	w[4].Beat.Store(0)
	Ended(&w[5].Process, wire.Crash)
	w[6].SetState(board.Down)
	w[7].PID.Store(0) // or only that process could say so
	w[7].SetState(board.Draining)
	w[8].Ended.Store(time.Now().Add(-wire.RestartShown).UnixMilli())
	b.Cells[1].Advice.DueAt.Store(1)
	rulings := wire.Rulings{}
	for i := range wire.MaxSeated + 2 {
		rulings[fmt.Sprintf("t%03d", i)] = wire.Ruling{State: wire.Quarantined, Cells: []int{10}}
	}
	b.Rulings.Write(rulings)
	node.Service{Role: node.Ingress, Index: 1}.On(b).Alive.Store(1)
	node.Service{Role: node.Taster}.On(b).SetState(board.Down)
	delete(clocks, supervisor)

	got := roll.Call(now)
	var said string
	for _, seat := range append(got.Seats, got.Sick...) {
		said += fmt.Sprintf("%s%d:%s ", seat.Role, seat.Index, seat.Health)
	}
	if want := "0:healthy 1:busy 2:saturated 3:saturated 4:frozen 5:restarted 6:down 7:draining 8:healthy cell10:down supervisor0:down ingress1:frozen "; said != want {
		t.Errorf("got  %s\nwant %s", said, want)
	}
	if busy := got.Seats[1]; busy.CPU != 60 || busy.Rate != 500 || got.Seats[5].Cause != wire.Crash || len(got.Seated) != wire.MaxSeated || got.MoreSeated != 2 {
		t.Errorf("got %+v", got)
	}
	if soon := roll.Call(now + 1); soon.Seats[1] != got.Seats[1] {
		t.Errorf("a report that follows at once has %+v", soon.Seats[1])
	}
}
