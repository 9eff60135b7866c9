package tail

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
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
