package probe

import (
	"cmp"
	"context"
	"net/netip"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// target is one public address of a node. Its own goroutine probes it.
type target struct {
	*Prober
	node    string
	address netip.Addr
	probes  []string
	stop    context.CancelFunc
	// sharers is how many nodes have the address.
	sharers atomic.Int32
	status  atomic.Pointer[status]

	// The rest is the goroutine's own.
	health health
	latest result
	// explained says that the log has why it is down. One that starts so has not fallen.
	explained bool
}

// status is what others see of a target.
type status struct {
	down bool
	// blind says that it is down because this machine has no route to it.
	blind   bool
	reading *wire.Reading
	read    time.Time
}

func (t *target) start(ctx context.Context, delay time.Duration) {
	t.status.Store(&status{down: t.health.down})
	ctx, t.stop = context.WithCancel(ctx)
	go t.run(ctx, delay)
}

func (t *target) run(ctx context.Context, delay time.Duration) {
	if !pace.Sleep(ctx, delay) {
		return
	}
	results := make(chan result)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for number, rested, due := 0, true, time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case r := <-results:
			t.hear(r)
		case <-timer.C:
			late := t.isLate(due)
			due = time.Now().Add(t.every)
			if timer.Reset(t.every); late {
				continue
			}
			if rested = !rested && t.large.Load() && t.health.settled(); !rested {
				number++
				t.launch(ctx, number, results)
			}
		}
	}
}

// isLate reports whether this process is too short of time for a turn. It may then not have read
// an answer, and another probe would set it further back. Timers jump the queue in which
// answers wait, so the caller goes to the back of that first.
func (t *target) isLate(due time.Time) bool {
	runtime.Gosched()
	return time.Since(due) > t.every/4
}

// launch starts a probe: where the node last answered or, if the last probe got no answer, everywhere.
func (t *target) launch(ctx context.Context, number int, results chan<- result) {
	addresses := t.probes
	if t.latest.via != "" && t.health.silent == 0 {
		addresses = []string{t.latest.via}
	}
	t.health.turn()
	t.publish(*t.status.Load())
	go func() {
		r := soundAny(ctx, addresses, t.node)
		r.number = number
		select {
		case results <- r:
		case <-ctx.Done():
		}
	}()
}

func (t *target) hear(r result) {
	if r.number < t.latest.number {
		return
	}
	t.latest = r
	t.health.hear(r.outcome, int(t.sharers.Load()))
	next := *t.status.Load()
	next.blind = r.outcome == unroutable && t.health.down
	if r.via != "" {
		next.reading, next.read = t.open(r.sealed), time.Now()
	}
	t.publish(next)
}

// open returns nil for a reading that is missing, under another key, or not the node's.
func (t *target) open(sealed []byte) *wire.Reading {
	if len(sealed) == 0 {
		return nil
	}
	reading, err := wire.OpenReading(*t.key.Load(), sealed)
	if err != nil || reading.Node != t.node {
		return nil
	}
	return reading
}

func (t *target) publish(next status) {
	next.down = t.health.down
	last := t.status.Swap(&next)
	switch {
	case next.blind && !last.blind:
		t.logger.Warn("this machine has no route to a node's address, so the node's others speak for it", "node", t.node, "address", t.address)
	case next.down && (!last.down || !t.explained && t.latest.outcome > unroutable):
		t.explained = true
		t.logger.Warn("a node is down", "node", t.node, "address", t.address, "probed", strings.Join(t.probes, ","), "reason", cmp.Or(t.latest.err, errSilent).Error())
	case !next.down && last.down:
		t.logger.Info("a node is up", "node", t.node, "address", t.address)
	case next.blind == last.blind:
		return
	}
	select {
	case t.changed <- struct{}{}:
	default:
	}
}
