package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// answerWithin bounds the wait for nodes' first receipts, so that a frozen one holds nobody up.
	answerWithin = 2 * time.Second
	// A node whose last receipt is silentAfter old is no longer attached.
	silentAfter = 3 * wire.WatchEvery
	// tailRoom bounds the bytes that wait for one client.
	tailRoom = 2 << 20
)

// ErrSettling refuses requests that a control cannot place yet.
var ErrSettling = errors.New("control has just started, and may not know every tail yet; send them again")

// Tail is one watch of this control's, and what has come for it.
type Tail struct {
	claim
	s       *Service
	waiting *backlog.Requests
	// resumed is closed when another stream takes its place, and news has a token after a first receipt.
	resumed, news chan struct{}
	// fleet has each node that the watch covers, and its state for want of a receipt.
	fleet map[string]string
	// fleetSize counts the others too, since every node is told of a watch.
	fleetSize int

	mu sync.Mutex
	// heard has each node's last receipt, and firsts the first ones that have yet to be used.
	heard  map[string]time.Time
	firsts map[string]wire.WatchReceipt
}

// newTail finds the watch's tenant and nodes. A watch with the same terms and key has the same ID.
func (s *Service) newTail(ctx context.Context, watch wire.Watch, key string) (*Tail, error) {
	t := &Tail{
		claim: claim{watch, ActorOf(ctx).Scope}, s: s, waiting: backlog.NewRequests(tailRoom),
		resumed: make(chan struct{}), news: make(chan struct{}, 1), heard: map[string]time.Time{}, firsts: map[string]wire.WatchReceipt{},
	}
	life, err := t.survey(ctx, 0)
	if err != nil {
		return nil, err
	}
	t.Life = life
	terms, err := json.Marshal([]any{t.Tenant, t.Life, t.Filter, t.Scope, key})
	digest := sha256.Sum256(terms)
	t.ID, t.Turn = fmt.Sprintf("%x", digest[:13]), rand.Text()
	return t, err
}

// fleetReading is shared by tails, so that their number does not multiply the fleet's.
type fleetReading struct {
	nodes []store.Node
	at    time.Time
}

// survey reads the fleet, as it was up to maxAge ago, and returns the life of the tenant that has the name now.
func (t *Tail) survey(ctx context.Context, maxAge time.Duration) (life uint64, err error) {
	err = t.s.store.Read(ctx, func(tx *store.Tx) (err error) {
		var live bool
		if life, live, err = lifeOf(tx, t.Tenant); err != nil || !live {
			return cmp.Or[error](err, notFound(wire.TenantRef(t.Tenant)))
		}
		fleet := t.s.watches.fleet.Load()
		if fleet == nil || time.Since(fleet.at) >= maxAge {
			fleet = &fleetReading{at: time.Now()}
			if fleet.nodes, err = tx.Fleet(t.s.now()); err != nil {
				return err
			}
			t.s.watches.fleet.Store(fleet)
		}
		t.fleet, t.fleetSize = map[string]string{}, len(fleet.nodes)
		for i := range fleet.nodes {
			switch n := &fleet.nodes[i]; {
			case !t.Filter.Covers(n.Name):
			case n.Left, n.State == wire.NodeDead && !t.s.justOpened(): // else it may have yet to find this control
				t.fleet[n.Name] = wire.TailDown
			case !n.Tails:
				t.fleet[n.Name] = wire.TailOutdated
			default:
				t.fleet[n.Name] = wire.TailSilent
			}
		}
		return nil
	})
	return life, err
}

// open has the nodes told.
func (t *Tail) open(ctx context.Context) error {
	if err := t.s.watches.pace(ctx, t.fleetSize); err != nil {
		return err
	}
	return t.s.watches.add(t)
}

// Close ends the watch.
func (t *Tail) Close() { t.s.watches.remove(t) }

func (t *Tail) takeReceipt(node string, receipt wire.WatchReceipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.heard[node] = time.Now(); receipt.First {
		receipt.Recent = receipt.Recent[:min(len(receipt.Recent), t.Recent)]
		tameRequests(receipt.Recent, node)
		t.firsts[node] = receipt
		nudge(t.news)
	}
}

// roll returns each node's state, in order of name, and the first receipts since the last call.
func (t *Tail) roll() ([]wire.TailNode, map[string]wire.WatchReceipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	states, firsts := maps.Clone(t.fleet), t.firsts
	for node, at := range t.heard {
		if _, known := states[node]; time.Since(at) < silentAfter {
			states[node] = wire.TailAttached
		} else if !known {
			delete(t.heard, node)
		}
	}
	var nodes []wire.TailNode
	for _, name := range slices.Sorted(maps.Keys(states)) {
		nodes = append(nodes, wire.TailNode{Name: name, State: states[name]})
	}
	t.firsts = map[string]wire.WatchReceipt{}
	return nodes, firsts
}

// gather waits for up to answerWithin, until each node that could answer has.
func (t *Tail) gather(ctx context.Context) error {
	for late := time.After(answerWithin); t.awaitsAny(); {
		select {
		case <-t.news:
		case <-late:
			return nil
		case <-t.s.closing:
			return context.Canceled
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *Tail) awaitsAny() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for node, state := range t.fleet {
		if _, heard := t.heard[node]; state == wire.TailSilent && !heard {
			return true
		}
	}
	// `run` has a node, even before that has been heard.
	return !t.Once && !t.s.options.Settled && len(t.heard) == 0
}
