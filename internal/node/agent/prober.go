package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
)

const (
	// lookEvery is how often the prober looks for requests on the board.
	lookEvery = 250 * time.Millisecond
	// A probe that no tenant owns up to is dropped once it has not been wanted for
	// orphanAfter. A tenant that still uses it renews it sooner.
	orphanAfter = 3 * time.Second
	// probeSpacing stretches a tenant's intervals so that it sends 100 probes a second at most.
	probeSpacing = 10 * time.Millisecond
	// A probe has its interval to answer, within these bounds. Of several intervals
	// the longest counts, so that a hasty tenant cannot fail an origin for the others.
	minProbeTimeout, maxProbeTimeout = time.Second, 10 * time.Second
	// A tenant's probes write linesPerMinute to the log at most, however they flap.
	linesPerMinute = 20
)

// allowance is what one tenant's running probes share.
type allowance struct {
	probes atomic.Int64

	mu    sync.Mutex
	since board.Time
	lines int
}

func (a *allowance) mayLog(now board.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lines == 0 || now.Sub(a.since) > time.Minute {
		a.since, a.lines = now, 0
	}
	a.lines++
	return a.lines <= linesPerMinute
}

// prober runs the probes that workers ask for. One goroutine owns its maps; each
// probe that runs has a goroutine of its own.
type prober struct {
	board   *board.Board
	store   *store.Store
	network *origin.Network
	logger  *slog.Logger

	running  map[board.Probe]string // the tenant that described it
	byTenant map[string]*allowance
	ended    chan board.Probe
	// found has an origin.Probing for each key that is running. Any goroutine may read it.
	found sync.Map
}

func newProber(child *node.Child, s *store.Store, network *origin.Network) *prober {
	return &prober{
		board: child.Board, store: s, network: network, logger: child.Logger,
		running: map[board.Probe]string{}, byTenant: map[string]*allowance{}, ended: make(chan board.Probe),
	}
}

func (p *prober) run(ctx context.Context) {
	for seen, unsettled := uint64(0), false; ; {
		select {
		case <-ctx.Done():
			return
		case slot := <-p.ended:
			tenant := p.running[slot]
			if delete(p.running, slot); p.byTenant[tenant].probes.Add(-1) == 0 {
				delete(p.byTenant, tenant)
			}
			unsettled = true
		case <-pace.After(lookEvery):
			if asked := p.board.Probes.Asked.Load(); asked != seen || unsettled {
				seen, unsettled = asked, p.scan(ctx)
			}
		}
	}
}

// described is a tenant as it was read for one scan.
type described struct {
	tenant     *edge.Tenant // nil where it could not be loaded
	generation uint32
}

// scan starts the probes that are wanted and not running, frees those that are not
// wanted, and reports whether any is neither yet.
func (p *prober) scan(ctx context.Context) (unsettled bool) {
	loaded := map[string]described{}
	for slot := range p.board.Probes.All() {
		if _, ok := p.running[slot]; ok {
			continue
		}
		name, unwanted := slot.Tenant(), board.Now().Sub(slot.Wanted())
		if _, ok := loaded[name]; !ok {
			loaded[name] = p.describe(name)
		}
		var probe *origin.Probe
		if tenant := loaded[name].tenant; tenant != nil && slot.Interval() > 0 && unwanted < board.ProbeLease {
			probe = tenant.Probe(slot.Key)
		}
		switch {
		case probe != nil:
			p.start(ctx, slot, probe, name, loaded[name].generation)
		case unwanted > orphanAfter:
			slot.Free()
		default:
			unsettled = true
		}
	}
	return unsettled
}

func (p *prober) describe(name string) described {
	d := described{generation: p.board.Generation(name).Load()}
	if store.ValidName(name) {
		if img, err := p.store.Image(name); err == nil {
			d.tenant, _ = edge.Load(img, p.network) // one that fails here fails in the workers too
		}
	}
	return d
}

func (p *prober) start(ctx context.Context, slot board.Probe, probe *origin.Probe, tenant string, generation uint32) {
	if p.running[slot] = tenant; p.byTenant[tenant] == nil {
		p.byTenant[tenant] = new(allowance)
	}
	allowed, current := p.byTenant[tenant], p.board.Generation(tenant)
	allowed.probes.Add(1)
	if slot.Probed() != 0 { // its tenant has changed, and perhaps its interval
		slot.ResetInterval(probe.Interval, board.Now())
	}
	p.found.Store(slot.Key, origin.Probing{Slot: slot})
	go func() {
		// When the tenant changes, the next scan finds out whether it still has this probe.
		for ctx.Err() == nil && current.Load() == generation && board.Now().Sub(slot.Wanted()) < board.ProbeLease {
			interval := max(slot.Interval(), time.Duration(allowed.probes.Load())*probeSpacing)
			if due := interval - board.Now().Sub(slot.Probed()); due > 0 && slot.Probed() != 0 {
				time.Sleep(min(due, time.Second))
			} else {
				p.probe(slot, probe, allowed)
			}
		}
		p.found.Delete(slot.Key)
		select {
		case p.ended <- slot:
		case <-ctx.Done():
		}
	}()
}

func (p *prober) probe(slot board.Probe, probe *origin.Probe, allowed *allowance) {
	start := board.Now()
	failedBefore := slot.Health(start).Failures&1 != 0
	err := probe.Run(min(max(slot.LongestInterval(), minProbeTimeout), maxProbeTimeout))
	if errors.Is(err, origin.ErrNoPort) { // the origin is not to blame
		time.Sleep(time.Second)
		return
	}
	if errors.Is(err, origin.ErrForbidden) { // first, so that no sharer counts the failure
		slot.Forbid()
	}
	if err != nil {
		p.found.Store(slot.Key, origin.Probing{Slot: slot, Error: tally.Clip(err.Error(), tally.MaxError), Failed: time.Now()})
	}
	slot.Record(err == nil, board.Now().Sub(start), start)
	switch {
	case failedBefore == (err != nil) || !allowed.mayLog(start):
	case err != nil:
		p.logger.Warn("an origin fails its probe", "origin", probe.URL, "tenant", slot.Tenant(), "error", err)
	default:
		p.logger.Info("an origin passes its probe again", "origin", probe.URL, "tenant", slot.Tenant())
	}
}
