// Package agent keeps a node's store in step with control's change log, and runs
// the node's origin probes.
//
// Tenants come by the log, or out of turn by a lookup: for a waiting connection,
// to mend damage, or to rebuild. Either way they are built, tasted and staged by
// cook, and then take effect in settle, which lets no word on a tenant undo a
// later one. Nothing that serves waits for the agent, but for a host that a
// filling store lacks: while it or control is down, the node serves what it has.
package agent

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/purge"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/census"
	"github.com/bulkhead/bulkhead/internal/node/incidents"
	"github.com/bulkhead/bulkhead/internal/node/muster"
	"github.com/bulkhead/bulkhead/internal/node/orders"
	"github.com/bulkhead/bulkhead/internal/node/reading"
	"github.com/bulkhead/bulkhead/internal/node/shield"
	"github.com/bulkhead/bulkhead/internal/node/stock"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/node/taster"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The pause after a failure doubles from firstPause to lastPause.
const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// idlePatience is how long the agent waits for a request on the board before it looks
// for one that a dead process left half written.
const idlePatience = 10 * time.Second

// Control is the agent's side of the control plane.
type Control interface {
	Feed(ctx context.Context, request wire.FeedRequest) (*wire.Feed, error)
	Lookup(ctx context.Context, lookup wire.Lookup) (*wire.LookupResult, error)
	Report(ctx context.Context, node string, report wire.Report) error
	Notices(ctx context.Context, request wire.NoticeRequest, wait time.Duration) (*wire.Notices, error)
	DataContent(ctx context.Context, sha256 string, w io.Writer) error
}

// judge is a *shield.Shield.
type judge interface {
	Configure(bake, soak time.Duration)
	Handling(release wire.TenantRelease) (done func())
	Committing(releases []wire.TenantRelease)
	Served(release wire.TenantRelease, prepared bool)
	Refuses(release wire.TenantRelease) (wire.Failure, bool)
	Judge(report *wire.Report) (heard func())
}

// tasters is a *taster.Pool.
type tasters interface {
	Taste(ctx context.Context, images [][]byte) ([]taster.Verdict, error)
}

// runner is an *orders.Runner.
type runner interface {
	Take(orders []wire.Order)
	Fill(report *wire.Report)
}

type agent struct {
	*node.Child
	control  Control
	store    *store.Store
	shield   judge
	tasters  tasters
	orders   runner
	purges   *purge.Ledger
	stock    *stock.Keeper
	readings *reading.Taker
	census   *census.Relay
	prober   *prober
	// cache is only for giving back the disk of what is purged.
	cache *depot.Depot

	// writing is held to change what the store serves. It comes before every other lock.
	writing  sync.Mutex
	ledger   *ledger
	fitness  *fitness
	prepared *shelf
	bookmark bookmark
	docket   docket
	casebook casebook
	foreman  foreman
	seedbed  seedbed
	standing standing
	// reached is set once control has answered, and settled is what the latest page said.
	reached, settled atomic.Bool
	// news has a report sent at once.
	news chan struct{}
	// tasks are the goroutines that must end before the agent does.
	tasks sync.WaitGroup
}

// Run follows control until ctx ends.
func Run(ctx context.Context, child *node.Child, control Control) error {
	a := newAgent(child, control)
	guard := shield.New(child, a.store, &a.writing)
	pool := taster.NewPool(ctx, child)
	defer pool.Close()
	a.shield, a.tasters = guard, pool
	a.resume()
	go a.readings.Run(ctx, a.fleetSeed)
	a.orders = orders.New(ctx, child, a.rebuild, a.announce)
	a.tasks.Go(func() { guard.Run(ctx, a.announce) })
	a.prober = newProber(child, a.store, child.Network(new(board.Counters)))
	go a.prober.run(ctx)
	a.run(ctx)
	return nil
}

func newAgent(child *node.Child, control Control) *agent {
	a := &agent{
		Child: child, control: control, store: store.Open(child.Data),
		purges: purge.Open(child.Data, &child.Board.Purges), cache: depot.Open(child.DepotOptions()),
		ledger: newLedger(), fitness: newFitness(), prepared: newShelf(), news: make(chan struct{}, 1),
		casebook: casebook{reader: incidents.NewReader(child.Board, child.Name)}, seedbed: seedbed{sown: make(chan struct{}, 1)},
	}
	a.census = census.NewRelay()
	a.seedbed.seed, a.foreman.roll = a.store.FleetSeed(), muster.New(child)
	a.readings = reading.New(child.Board, child.Name, child.Info.Presence)
	a.stock = stock.New(stock.Options{Child: child, Download: control.DataContent, Taste: taster.TasteData, CountTenants: a.store.CountTenants, News: a.announce})
	return a
}

func (a *agent) run(ctx context.Context) {
	a.Board.HostsChanged() // the last agent may have died before it could say so
	a.resumeMandates()
	go a.watchIncidents(ctx)
	go a.watchRulings(ctx)
	go func() {
		if err := a.store.Tidy(); err != nil {
			a.Logger.Warn("cannot tidy the node's store", "error", err)
		}
	}()
	empty := a.store.Empty()
	if empty {
		a.tasks.Go(a.markEdition)
	}
	stale := !empty && a.store.Edition() < translate.Edition
	a.tasks.Go(func() { a.keepEdition(ctx, stale) })
	for _, task := range []func(context.Context){a.heedNotices, a.stock.Run, a.follow, a.keepReporting, a.keepHouse, a.answerDemand, a.keepMending, a.keepPeers, a.keepGrants, a.relayLogs, a.relayTails, a.relayTraffic} {
		a.tasks.Go(func() { task(ctx) })
	}
	a.On(a.Board).SetState(board.Running)
	<-ctx.Done()
	a.Board.Demand.Hosts.Wake()
	a.Board.Demand.Tenants.Wake()
	a.tasks.Wait()
	a.sayFarewell(context.WithoutCancel(ctx))
	_ = a.saveBookmark() // without it, the next agent takes a few entries again
}

// inFleet tells a `node` from the node of `run`.
func (a *agent) inFleet() bool { return len(a.Control) > 0 }

// announce has a report sent at once, or as soon as the one under way is answered.
func (a *agent) announce() {
	select {
	case a.news <- struct{}{}:
	default:
	}
}
