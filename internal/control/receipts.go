package control

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A wait for receipts is woken by those that this control takes. It looks for other
	// controls' after firstLook, then ever more seldom, and for deaths every lastLook.
	firstLook = 5 * time.Millisecond
	lastLook  = 100 * time.Millisecond
	// receiptLasts outlasts a node's request for notices.
	receiptLasts = time.Minute
)

// receipts are those that nodes have given to this control.
type receipts struct {
	mu     sync.Mutex
	byNode map[string]heardReceipt
	// news is closed by the next that moves.
	news chan struct{}
	// late has, for each node that a wait has given up on, the position that it missed.
	late map[string]uint64
}

type heardReceipt struct {
	store.Receipt
	at time.Time
}

// take reports whether a node's receipt differs from its last.
func (r *receipts) take(node string, receipt store.Receipt, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, known := r.byNode[node]
	if r.byNode == nil {
		r.byNode = map[string]heardReceipt{}
	} else if !known {
		maps.DeleteFunc(r.byNode, func(_ string, h heardReceipt) bool { return now.Sub(h.at) > receiptLasts })
	}
	r.byNode[node] = heardReceipt{receipt, now}
	if receipt != last.Receipt && r.news != nil {
		close(r.news)
		r.news = nil
	}
	return receipt != last.Receipt
}

func (r *receipts) snapshot() (byNode map[string]heardReceipt, news <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.news == nil {
		r.news = make(chan struct{})
	}
	return maps.Clone(r.byNode), r.news
}

// delivery is how far a notice has come. Each list is sorted.
type delivery struct {
	confirmed, unconfirmed, down []string
	// reached has the positions of the unconfirmed.
	reached map[string]uint64
}

// awaitDelivery waits for up to wait until every node in touch has applied the notices up
// to seq. It does not wait for the unconfirmed nodes that excused, if given, says so of.
func (s *Service) awaitDelivery(ctx context.Context, seq uint64, wait time.Duration, excused func(node string, reached uint64) bool) (d delivery, err error) {
	deadline := time.Now().Add(min(wait, wire.MaxWait))
	for pause := firstLook; ; pause = min(pause+pause/4, lastLook) {
		heard, news := s.notices.receipts.snapshot()
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			d, err = s.surveyDelivery(tx, seq, heard)
			return err
		})
		awaited := slices.ContainsFunc(d.unconfirmed, func(node string) bool { return excused == nil || !excused(node, d.reached[node]) })
		// `run` has a node, even before that has been heard.
		awaited = awaited || !s.options.Settled && s.justOpened() && len(d.confirmed) == 0
		if err != nil || !awaited || !time.Now().Before(deadline) {
			return d, err
		}
		if !s.store.Shared() {
			pause = lastLook
		}
		select {
		case <-news:
		case <-time.After(min(pause, time.Until(deadline))):
		case <-s.closing:
			return d, nil
		case <-ctx.Done():
			return d, ctx.Err()
		}
	}
}

// justOpened reports whether running nodes may have yet to find this control.
func (s *Service) justOpened() bool { return time.Since(s.opened) < 2*wire.ReportEvery }

func (s *Service) surveyDelivery(tx *store.Tx, seq uint64, heard map[string]heardReceipt) (d delivery, err error) {
	now := s.now()
	nodes, err := tx.Fleet(now)
	var stored map[string]store.Receipt
	if err == nil && s.store.Shared() {
		stored, err = tx.Receipts()
	}
	if err != nil {
		return d, err
	}
	var lastReport time.Time
	known := make(map[string]*store.Node, len(nodes))
	for i := range nodes {
		if known[nodes[i].Name] = &nodes[i]; nodes[i].Reported.After(lastReport) {
			lastReport = nodes[i].Reported
		}
	}
	// A node that has just started asks for notices before it reports.
	for name, h := range heard {
		if n := known[name]; now.Sub(h.at) < wire.NodeTimeout && (n == nil || h.at.After(n.Reported)) {
			known[name] = &store.Node{NodeStatus: wire.NodeStatus{NodeInfo: wire.NodeInfo{Heeds: true}, State: wire.NodeLive}}
		}
	}
	d = delivery{confirmed: []string{}, unconfirmed: []string{}, down: []string{}, reached: map[string]uint64{}}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		reached, err := furthest(tx, heard[name].Receipt, stored[name])
		if err != nil {
			return d, err
		}
		n := known[name]
		// One that lived when any was last heard may look dead only because control was away.
		running := !n.Left && (n.State != wire.NodeDead || s.justOpened() && n.Expires.After(lastReport))
		switch {
		case reached >= seq, running && !n.Heeds: // an earlier release has no cache, and answers no challenge
			d.confirmed = append(d.confirmed, name)
		case running:
			d.unconfirmed, d.reached[name] = append(d.unconfirmed, name), reached
		default:
			d.down = append(d.down, name)
		}
	}
	return d, nil
}

// furthest returns the latest of the receipts that are in the store's history.
func furthest(tx *store.Tx, receipts ...store.Receipt) (seq uint64, err error) {
	for _, r := range receipts {
		if r.Seq <= seq {
			continue
		}
		if vouched, err := tx.Vouches(r.Log, r.Seq); err != nil {
			return 0, err
		} else if vouched {
			seq = r.Seq
		}
	}
	return seq, nil
}

// giveUp notes that nodes have not reached seq in time.
func (r *receipts) giveUp(nodes []string, seq uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	late := make(map[string]uint64, len(nodes))
	for _, node := range nodes {
		if late[node] = seq; r.late[node] != 0 {
			late[node] = r.late[node]
		}
	}
	r.late = late
}

// stillLate reports whether a node has yet to reach a position that it was given up on.
func (r *receipts) stillLate(node string, reached uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reached >= r.late[node] {
		delete(r.late, node)
	}
	return r.late[node] != 0
}
