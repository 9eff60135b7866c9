package tail

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/recent"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	longPoll = 20 * time.Second
	// pollEvery is the least time between two requests for watches, however fast they are opened.
	pollEvery = 25 * time.Millisecond
	// The agent rests for failedPause after a failure, and for deniedPause after asking a control
	// of a release that has no watches.
	failedPause = 250 * time.Millisecond
	deniedPause = 2 * time.Second
	// watchesKnown is more than a fleet can have at once.
	watchesKnown = 512
)

// Control is the agent's side of the control plane.
type Control interface {
	Watches(ctx context.Context, request wire.WatchRequest, wait time.Duration) (*wire.WatchSet, error)
	SendRequests(ctx context.Context, batch wire.RequestBatch) error
}

// Answerers has, by wire.Watch.Question, what gives the node's answer. They must not wait.
type Answerers map[string]func(tenant string, life uint64) any

// Relay is the agent's part. It runs until ctx ends.
func Relay(ctx context.Context, child *node.Child, control Control, answerers Answerers) {
	waiting := backlog.NewRequests(agentRoom)
	k := &keeper{board: child.Board, name: child.Name, answerers: answerers}
	desk, err := node.Desk{Seed: child.Seed, PID: os.Getpid(), Name: deskName}.Open(func(conn net.Conn) { k.receive(ctx, conn, waiting.Add) })
	if err != nil {
		child.Logger.Error("tenants cannot be tailed on this node", "error", err)
		return
	}
	defer desk.Close()
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	forwarding.Go(func() {
		chute.Forward(ctx, waiting, func(ctx context.Context, id string, logs []wire.WatchLog) error {
			return control.SendRequests(ctx, wire.RequestBatch{ID: id, Node: child.Name, Logs: logs})
		})
	})
	k.follow(ctx, control)
}

// keeper keeps the board's watches in step with control's.
type keeper struct {
	board     *board.Board
	name      string
	answerers Answerers
	// answered has the turns that have had their first receipt.
	answered map[string]bool
	// bereft has the IDs of watches whose worker has died since the last receipts.
	bereft sync.Map
}

// receive takes a worker's requests. If it dies, nobody can count those that it had in hand. So
// its watches get a first receipt again, which tells their readers and has the errors among them.
func (k *keeper) receive(ctx context.Context, conn net.Conn, add func(wire.WatchLog)) {
	served, _ := simplelru.NewLRU[string, struct{}](watchesKnown, nil) // fails only for a size below one
	if !chute.Receive(ctx, conn, func(log wire.WatchLog) {
		served.Add(log.Watch, struct{}{})
		add(log)
	}) {
		for _, id := range served.Keys() {
			k.bereft.Store(id, true)
		}
	}
}

func (k *keeper) follow(ctx context.Context, control Control) {
	for request := (wire.WatchRequest{Node: k.name}); ctx.Err() == nil; {
		asked := time.Now()
		set, err := control.Watches(ctx, request, longPoll)
		if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status < http.StatusInternalServerError {
			request = wire.WatchRequest{Node: k.name}
			pace.Sleep(ctx, deniedPause)
		} else if err != nil {
			request.Tag = ""
			pace.Sleep(ctx, failedPause)
		} else {
			// The board comes first, so that an error is in a receipt, or is seen live, or both.
			request = k.receipts(set.Tag, k.post(set))
			pace.Sleep(ctx, pollEvery-time.Since(asked))
		}
	}
}

// post puts the set on the board, and returns those of its watches that the node has taken.
func (k *keeper) post(set *wire.WatchSet) []wire.Watch {
	var old posting
	if k.board.Watches.Version() != 0 {
		k.board.Watches.Read(&old)
	}
	taken := slices.DeleteFunc(set.Items, func(w wire.Watch) bool { return !w.Filter.Covers(k.name) })
	for {
		next, listed := posting{Until: board.Now() + board.Time(wire.WatchLease), ByTenant: map[string][]wire.Watch{}}, map[string]bool{}
		add := func(w wire.Watch) {
			if !w.Once && !listed[w.ID] {
				listed[w.ID], w.Turn = true, ""
				next.ByTenant[w.Tenant] = append(next.ByTenant[w.Tenant], w)
			}
		}
		for _, w := range taken {
			add(w)
		}
		if set.Partial && board.Now() < old.Until {
			for _, watches := range old.ByTenant {
				for _, w := range watches {
					add(w)
				}
			}
		}
		// Each writing has every worker decode them all, in some request's time.
		fresh := next.Until.Sub(old.Until) < wire.WatchEvery/2 && reflect.DeepEqual(next.ByTenant, old.ByTenant)
		if fresh || len(listed)+len(old.ByTenant) == 0 || k.board.Watches.Write(next) {
			return taken
		}
		// Controls have each let in their last at once. The operator's come first.
		taken, set.Partial = taken[:len(taken)*7/8], false
	}
}

// receipts returns the next request. With watches left to answer, it asks not to be held.
func (k *keeper) receipts(tag string, watches []wire.Watch) wire.WatchRequest {
	request, answered, firsts := wire.WatchRequest{Node: k.name, Tag: tag}, map[string]bool{}, 0
	for id := range k.bereft.Range {
		k.bereft.Delete(id)
		for i := range watches {
			if watches[i].ID == id {
				delete(k.answered, watches[i].Turn)
			}
		}
	}
	for i := range watches {
		w := &watches[i]
		receipt := wire.WatchReceipt{Watch: w.ID, Turn: w.Turn, First: !k.answered[w.Turn]}
		if receipt.First {
			if firsts++; firsts > wire.MaxFirstReceipts {
				request.Tag = ""
				continue
			}
			receipt.Recent, receipt.Answer = k.recent(w), k.answer(w)
		}
		if answered[w.Turn] = true; receipt.First || !w.Once {
			request.Receipts = append(request.Receipts, receipt)
		}
	}
	k.answered = answered
	return request
}

func (k *keeper) recent(w *wire.Watch) []wire.RequestRecord {
	if w.Recent <= 0 {
		return nil
	}
	find := recent.All
	if w.EdgeOnly {
		find = recent.Of
	}
	selected := slices.DeleteFunc(find(k.board, w.Tenant), func(r wire.RequestRecord) bool { return !r.Concerns(w.Life) || !w.Filter.Selects(&r) })
	return wire.Latest(selected, min(w.Recent, wire.MaxRecent))
}

func (k *keeper) answer(w *wire.Watch) json.RawMessage {
	answerer := k.answerers[w.Question]
	if answerer == nil {
		return nil
	}
	text, err := json.Marshal(answerer(w.Tenant, w.Life))
	if err != nil || len(text) > wire.MaxAnswerBytes {
		return nil
	}
	return text
}
