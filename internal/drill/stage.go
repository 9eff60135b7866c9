package drill

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// stage is a drill under way. A play calls populate and begin, injects its fault,
// and returns once that is contained or the wait for it is over.
type stage struct {
	Options
	fleet *rig.Fleet
	// node is the one that is harmed.
	node *rig.Server
	// shards are the bystanders' on that node.
	bystanders []string
	shards     map[string][]int
	// scripted says that each has an action.
	scripted bool

	// dns steers the clients, in the drills that have it. standby is the node that has only some tenants.
	dns     *rig.NameServer
	standby *rig.Server

	watch *watch
	// load is the bystanders', own that of the culprit's healthy route, and runaways that of its script,
	// and surge that of a heavy tenant.
	load, own, runaways, surge *rig.Load
	attacker                   *rig.Attacker
	seen                       observation
}

func (s *stage) progress(doing string) {
	if s.Progress != nil {
		s.Progress(doing)
	}
}

// populate makes the bystanders live, and other tenants.
func (s *stage) populate(ctx context.Context, others ...rig.Document) error {
	s.bystanders, s.shards = rig.Names(bystanderPrefix, s.Tenants), map[string][]int{}
	documents := s.fleet.Tenants(s.bystanders)
	if s.scripted {
		s.giveActions(documents)
	}
	if err := s.fleet.Apply(ctx, append(documents, others...)...); err != nil {
		return err
	}
	for _, name := range s.bystanders {
		place, err := s.node.Where(ctx, name)
		if err != nil {
			return err
		}
		s.shards[name] = place.Layers[0].Workers
	}
	return s.fleet.AwaitLayers(ctx, s.bystanders[0])
}

// expose notes the bystanders whose shards have any of some workers.
func (s *stage) expose(workers ...int) {
	s.seen.mates = map[string]bool{}
	for name, shard := range s.shards {
		if slices.ContainsFunc(shard, func(worker int) bool { return slices.Contains(workers, worker) }) {
			s.seen.mates[name] = true
		}
	}
}

// populateWithCulprit returns the words for the culprit's shard.
func (s *stage) populateWithCulprit(ctx context.Context, document rig.Document) (string, error) {
	if err := s.populate(ctx, document); err != nil {
		return "", err
	}
	place, err := s.node.Where(ctx, culprit)
	if err != nil {
		return "", err
	}
	s.seen.hasCulprit = true
	s.expose(place.Layers[0].Workers...)
	var workers []string
	for _, worker := range place.Layers[0].Workers {
		workers = append(workers, strconv.Itoa(worker))
	}
	return "workers " + strings.Join(workers, " and "), nil
}

func (s *stage) newcomers() []rig.Client {
	return rig.Newcomers(s.node.Edge, s.fleet.Roots, rig.Hosts(s.bystanders))
}

func (s *stage) visitor(node *rig.Server, tenant string) *rig.Client {
	return &rig.Bystanders([]rig.Edge{node.Edge}, s.fleet.Roots, []string{rig.Host(tenant)}, s.Rate)[0]
}

// begin starts the load, with more clients if there are any, and lets it run undisturbed.
func (s *stage) begin(ctx context.Context, more ...rig.Client) error {
	s.seen.harmed = s.node.Edge
	return s.beginWith(ctx, append(rig.Bystanders(edges(s.fleet.Nodes...), s.fleet.Roots, rig.Hosts(s.bystanders), s.Rate), more...))
}

func (s *stage) beginWith(ctx context.Context, clients []rig.Client) (err error) {
	s.progress("measuring before the fault")
	if s.load, err = rig.StartLoad(ctx, clients); err != nil {
		return err
	}
	if s.seen.hasCulprit {
		if s.own, err = rig.StartLoad(ctx, []rig.Client{*s.visitor(s.node, culprit)}); err != nil {
			return err
		}
	}
	if s.watch, err = startWatch(ctx, s.node, s.seen.hasCulprit); err != nil {
		return err
	}
	return rig.Pause(ctx, s.Duration/2)
}

// inject notes a fault. The first ends the time before.
func (s *stage) inject(at time.Time, format string, args ...any) {
	s.progress("waiting for containment")
	if s.seen.struck.IsZero() {
		s.seen.struck = at
	}
	s.watch.note(at, fmt.Sprintf(format, args...))
}

// await returns once a condition holds, or else the wait for it is over: verdicts tell which.
func await(ctx context.Context, holds func() bool) bool {
	for deadline := time.Now().Add(rig.Patience); !holds(); {
		if time.Now().After(deadline) || rig.Pause(ctx, 10*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// awaitMilestone returns when the watch saw it, or zero.
func (s *stage) awaitMilestone(ctx context.Context, m milestone) (at time.Time) {
	await(ctx, func() bool {
		at = s.watch.when(m)
		return !at.IsZero()
	})
	return at
}

// finish lets the load run on after containment, and gathers all that was seen.
func (s *stage) finish(ctx context.Context) error {
	if at := s.seen.contained; !at.IsZero() {
		s.progress("measuring after containment")
		_ = rig.Pause(ctx, time.Until(at.Add(s.Duration))) // ctx is asked below
		await(ctx, func() bool { return len(s.load.Samples().Since(at)) > 0 })
		if s.own != nil {
			await(ctx, func() bool { return s.seen.sentAfter(s.own.Samples()).Served() > 0 })
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.seen.bystanders = s.load.Stop()
	if s.surge != nil {
		s.seen.surge = s.surge.Stop()
	}
	if s.own != nil {
		s.seen.own = s.own.Abandon()
	}
	if s.attacker != nil {
		s.seen.attack = s.attacker.Stop()
	}
	s.endRunaways()
	s.watch.end(ctx, &s.seen)
	if s.scripted {
		s.gatherRuns(ctx)
	}
	return s.hearBlame(ctx)
}

// hearBlame asks every node whom it has ever blamed, and whom it holds now.
func (s *stage) hearBlame(ctx context.Context) error {
	for _, node := range s.fleet.Nodes {
		incidents, err := node.Incidents(ctx)
		if err != nil {
			return err
		}
		s.seen.incidents = append(s.seen.incidents, incidents...)
		if node == s.standby {
			continue
		}
		for _, name := range s.bystanders {
			place, err := node.Where(ctx, name)
			if err != nil {
				return err
			}
			if place.Quarantined {
				s.seen.held = append(s.seen.held, name)
			}
		}
	}
	return nil
}

// dismiss stops the drill's own goroutines.
func (s *stage) dismiss() {
	for _, load := range []*rig.Load{s.load, s.own, s.runaways, s.surge} {
		if load != nil {
			load.Abandon()
		}
	}
	if s.watch != nil {
		s.watch.stop()
	}
}
