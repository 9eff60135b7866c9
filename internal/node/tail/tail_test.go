package tail

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func newKeeper(t *testing.T) (*keeper, *Tap) {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &keeper{board: b, name: "edge-1"}, Open(&node.Child{Board: b})
}

func TestWhatWorkersFollow(t *testing.T) {
	k, tap := newKeeper(t)
	follows := func(want string) {
		t.Helper()
		got := ""
		watches, _ := tap.Watches("shop", 0)
		for _, w := range watches {
			got += w.ID
		}
		if got != want {
			t.Errorf("workers follow %q, want %q", got, want)
		}
	}
	watch := func(id string) wire.Watch { return wire.Watch{ID: id, Tenant: "shop"} }
	if k.post(&wire.WatchSet{Items: []wire.Watch{{ID: "once", Tenant: "shop", Once: true}}}); k.board.Watches.Version() != 0 {
		t.Error("a question has touched the board")
	}
	k.post(&wire.WatchSet{Items: []wire.Watch{
		watch("a"), watch("a"), {ID: "b", Tenant: "shop", Life: 3}, {ID: "c", Tenant: "shop", Filter: wire.RequestFilter{Nodes: []string{"edge-2"}}},
	}})
	follows("a")
	k.post(&wire.WatchSet{Items: []wire.Watch{watch("d")}, Partial: true})
	follows("da")
	k.post(&wire.WatchSet{Items: []wire.Watch{watch("d")}})
	follows("d")

	k.board.Watches.Write(posting{Until: board.Now() - 1, ByTenant: map[string][]wire.Watch{"shop": {watch("expired")}}})
	follows("")
	k.post(&wire.WatchSet{Partial: true})
	follows("")
}

func TestEveryWatchThatFitsGetsOneFirstReceipt(t *testing.T) {
	k, _ := newKeeper(t)
	var set wire.WatchSet
	for i := range 600 {
		id := fmt.Sprint(i)
		set.Items = append(set.Items, wire.Watch{ID: id, Turn: id, Tenant: "shop", Filter: wire.RequestFilter{Path: strings.Repeat("/", wire.MaxFilterBytes)}})
	}
	taken, firsts := k.post(&set), 0
	for request := (wire.WatchRequest{}); request.Tag == ""; {
		request = k.receipts("tag", taken)
		for _, receipt := range request.Receipts {
			if receipt.First {
				firsts++
			}
		}
	}
	if firsts != len(taken) || len(taken) < 384 || len(taken) == 600 {
		t.Errorf("%d watches were taken, with %d first receipts", len(taken), firsts)
	}
}

func TestQuestionsLeaveWorkersAlone(t *testing.T) {
	k, _ := newKeeper(t)
	const questions = 50
	for i := range questions {
		k.post(&wire.WatchSet{Items: []wire.Watch{{ID: fmt.Sprint(i), Tenant: "other", Once: true}, {ID: "a", Turn: "1", Tenant: "shop"}}})
	}
	if writings := k.board.Watches.Version(); writings > questions/2 {
		t.Errorf("the watches were written %d times", writings)
	}
}

func TestOnlyAWorkerThatDiesHasItsWatchesBeginAgain(t *testing.T) {
	k, tap := newKeeper(t)
	watches := []wire.Watch{{ID: "a", Turn: "1"}, {ID: "b", Turn: "2"}}
	firstsAfter := func(worker func(net.Conn)) (ids string) {
		ours, theirs := net.Pipe()
		go func() {
			worker(theirs)
			_ = theirs.Close()
		}()
		k.receive(t.Context(), ours, func(wire.WatchLog) {})
		for _, receipt := range k.receipts("", watches).Receipts {
			if receipt.First {
				ids += receipt.Watch
			}
		}
		return ids
	}
	idle := func(net.Conn) {}
	killed := func(conn net.Conn) { _, _ = io.WriteString(conn, `[{"watch":"a"}]`+"\n") }
	stopped := func(conn net.Conn) {
		ended, end := context.WithCancel(t.Context())
		end()
		tap.waiting.Put("a", &wire.RequestRecord{})
		chute.Send(ended, tap.waiting, func() (net.Conn, error) { return conn, nil })
	}
	if got := fmt.Sprintf("%q", []string{firstsAfter(idle), firstsAfter(stopped), firstsAfter(killed), firstsAfter(idle)}); got != `["ab" "" "a" ""]` {
		t.Errorf("the first receipts are %s", got)
	}
}
