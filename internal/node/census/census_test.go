package census

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// way is a worker, an agent and a control, each of which can be made to fail.
type way struct {
	*Counter
	relay *Relay

	mu        sync.Mutex
	dial      func() (net.Conn, error)
	refusal   error
	calls     int
	byNumber  map[uint64]uint64
	misnumber bool
}

func newWay(t *testing.T) *way {
	w := &way{relay: NewRelay(), byNumber: map[uint64]uint64{}}
	w.dial = w.agent(t.Context(), 0)
	w.Counter = open(func() (net.Conn, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.dial()
	})
	var forwarding sync.WaitGroup
	forwarding.Go(func() { w.relay.forward(t.Context(), "edge-1", w) })
	t.Cleanup(func() { w.Close(); forwarding.Wait(); time.Sleep(time.Minute) })
	return w
}

// agent returns the way to one that is frozen for a while after each call.
func (w *way) agent(ctx context.Context, frozen time.Duration) func() (net.Conn, error) {
	return func() (net.Conn, error) {
		near, far := net.Pipe()
		time.AfterFunc(frozen, func() { w.relay.receive(ctx, far) })
		return near, nil
	}
}

func (w *way) SendTraffic(_ context.Context, batch wire.TrafficBatch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var requests uint64
	for _, t := range batch.Tenants {
		for step := range tally.Series(t.Series).Steps(tally.Fine) {
			requests += step.Requests()
		}
	}
	if before, again := w.byNumber[batch.Number]; again && before != requests {
		w.misnumber = true
	}
	w.calls, w.byNumber[batch.Number] = w.calls+1, requests
	return w.refusal
}

func (w *way) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// serve ends a request each second, on the bubble's clock.
func (w *way) serve(requests int) {
	for range requests {
		w.Book.Sheet(tally.Owner{Tenant: "shop"}).End(tally.Served, time.Millisecond)
		time.Sleep(time.Second)
	}
}

func (w *way) want(t *testing.T, requests uint64) {
	t.Helper()
	time.Sleep(5 * time.Second)
	w.set(func() {
		var got uint64
		for _, n := range w.byNumber {
			got += n
		}
		if got != requests || w.misnumber {
			t.Errorf("control has %d requests, want %d; a number was used for two batches: %v", got, requests, w.misnumber)
		}
	})
}

func TestCountsOutlastEveryFaultOnTheWay(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWay(t)
		first, kill := context.WithCancel(t.Context())
		w.set(func() { w.dial = w.agent(first, 20*time.Second) })
		w.serve(30)
		w.want(t, 30)

		w.set(func() { w.dial = func() (net.Conn, error) { return nil, errors.New("no agent") } })
		kill()
		w.serve(10)
		w.set(func() { w.dial = w.agent(t.Context(), 0) })
		w.want(t, 40)

		for _, refusal := range []error{errors.New("no answer"), &wire.Problem{Status: http.StatusTooManyRequests}, nil} {
			w.set(func() { w.refusal = refusal })
			w.serve(10)
		}
		w.want(t, 70)

		w.Book.Sheet(tally.Owner{Tenant: "shop"}).End(tally.Served, 0)
		w.Close()
		w.want(t, 71)
	})
}

func TestAnIdleNodeSendsNothingNorRepeatsWhatIsRefused(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWay(t)
		w.set(func() { w.refusal = &wire.Problem{Status: http.StatusForbidden} }) // as an earlier control says
		w.serve(1)
		time.Sleep(time.Hour)
		w.set(func() {
			if w.calls != 1 {
				t.Errorf("%d calls", w.calls)
			}
		})
	})
}
