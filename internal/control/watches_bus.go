package control

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// abroadRoom bounds the bytes of requests that wait for the bus, and maxReceiptsWaiting the nodes' receipts.
	abroadRoom         = 8 << 20
	maxReceiptsWaiting = 4096
	// A control sends up to about bulletinSize bytes of requests, and rests for bulletinGap.
	bulletinSize = 128 << 10
	bulletinGap  = 50 * time.Millisecond
)

// bulletin is what a control tells the others on its database: all of its own watches, and
// what its nodes have said of theirs.
type bulletin struct {
	Control  string              `json:"control"`
	Claims   []claim             `json:"claims,omitempty"`
	Receipts []wire.WatchRequest `json:"receipts,omitempty"`
	Logs     []wire.WatchLog     `json:"logs,omitempty"`
}

// shareWatches lets a tail see the nodes that talk to other controls. While there is no watch, it sleeps.
func (s *Service) shareWatches(ctx context.Context) {
	if !s.store.Shared() {
		return
	}
	w := s.watches
	s.background.Go(func() { s.store.Listen(ctx, w.hear) })
	var renewal <-chan time.Time
	for pace.Sleep(ctx, bulletinGap) {
		b := bulletin{Control: w.id, Logs: w.abroad.Take(bulletinSize)}
		if len(b.Logs) == 0 {
			select {
			case <-w.post:
			case <-w.abroad.Ready():
			case <-renewal:
			case <-ctx.Done():
				return
			}
			b.Logs = w.abroad.Take(bulletinSize)
		}
		w.mu.Lock()
		b.Receipts, w.receipts = w.receipts, nil
		for _, t := range w.own {
			b.Claims = append(b.Claims, t.claim)
		}
		w.mu.Unlock()
		message, err := json.Marshal(b)
		if err == nil {
			err = s.store.Broadcast(ctx, message)
		}
		if renewal = nil; len(b.Claims) > 0 {
			renewal = time.After(wire.WatchEvery)
		}
		if err != nil {
			w.abroad.Lose(b.Logs)
			pace.Sleep(ctx, time.Second)
		}
	}
}

func (w *watchState) hear(message []byte) {
	var b bulletin
	if json.Unmarshal(message, &b) != nil {
		return
	}
	for _, request := range b.Receipts {
		w.takeReceipts(request, false)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, log := range b.Logs {
		if t := w.own[log.Watch]; t != nil {
			t.waiting.Add(log)
		}
	}
	known := map[string]bool{}
	for _, c := range w.others[b.Control].claims {
		known[c.Turn] = true
	}
	if w.others[b.Control] = (hearsay{b.Claims, time.Now()}); len(b.Claims) == 0 {
		delete(w.others, b.Control)
	}
	if slices.ContainsFunc(b.Claims, func(c claim) bool { return !known[c.Turn] }) {
		w.renew()
	}
}
