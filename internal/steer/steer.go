// Package steer is a DNS server that sends clients to a fleet's healthy nodes.
//
// It needs neither control nor any node in order to answer: it starts from its own copy of the
// fleet, and judges nodes by its own probes. One goroutine makes the plans. Queries read the
// latest, and control, the disk and the probes each have goroutines of their own, so none holds up another.
package steer

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/nameserver"
	"github.com/bulkhead/bulkhead/internal/steer/policy"
	"github.com/bulkhead/bulkhead/internal/steer/probe"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Options configure a Service.
type Options struct {
	// Name is the server's, at control.
	Name string
	// Folder has the copy of the fleet, and is this service's alone.
	Folder string
	Policy policy.Options
	// Names is given the answers.
	Names  *nameserver.Server
	Logger *slog.Logger
}

// Service keeps a name server's answers true.
type Service struct {
	Options
	keeper  *keeper
	offers  chan offer
	view    atomic.Pointer[view]
	contact atomic.Pointer[time.Time]

	// The rest belongs to the goroutine that makes plans.
	steering *policy.Steering
	prober   *probe.Prober
	roll     roll
	texts    map[string][]string
	diary    diary
	// fallen is as the keeper has it.
	fallen probe.Fallen
}

// view is what the latest plan says, for control and for metrics.
type view struct {
	wire.SteeringState
	nodes, unlisted int
}

// offer is a fleet from control. The service answers by it once applied has a true value.
type offer struct {
	fleet   *wire.Fleet
	applied chan bool
}

// Open returns a service whose name server already answers from the copy on disk, if there is a good one.
// It probes that fleet until ctx ends.
func Open(ctx context.Context, options Options) *Service {
	s := &Service{
		Options: options, keeper: newKeeper(filepath.Join(options.Folder, "fleet"), options.Logger), offers: make(chan offer),
		steering: policy.New(options.Policy), prober: probe.New(options.Logger, nil), diary: diary{logger: options.Logger},
	}
	s.contact.Store(new(time.Now()))
	s.view.Store(&view{SteeringState: wire.SteeringState{Domain: s.Policy.Domain, TTL: s.Policy.TTL}})
	if saved := s.keeper.load(); saved != nil {
		s.roll, s.texts = roll{fleet: &saved.Fleet}, textsOf(&saved.Fleet)
		s.prober, s.fallen = probe.New(s.Logger, saved.Fallen), saved.Fallen
		s.prober.Watch(ctx, s.roll.fleet)
		s.review(ctx)
	}
	return s
}

// Ready reports whether the service knows a node to answer with.
func (s *Service) Ready() bool { return s.view.Load().nodes > 0 }

// Run returns once ctx has ended, and the fleet is saved. With a nil control it follows none.
func (s *Service) Run(ctx context.Context, control Control) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { s.keeper.run(ctx) })
	if control != nil {
		helpers.Go(func() { s.follow(ctx, control) })
	}
	ticker := time.NewTicker(wire.ReadingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case o := <-s.offers:
			o.applied <- s.adopt(ctx, s.roll.merge(o.fleet, time.Now()))
		case <-s.prober.Changed():
			time.Sleep(gatherFor)
			s.review(ctx)
		case <-ticker.C:
			s.review(ctx)
			s.keepFallen()
		}
	}
}
