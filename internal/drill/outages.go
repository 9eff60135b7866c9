package drill

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// This file has the plays in which no tenant is at fault.

var signalWords = map[unix.Signal]string{unix.SIGKILL: "killed (SIGKILL)", unix.SIGSTOP: "frozen (SIGSTOP)"}

// hit signals one process, and returns when it had been replaced, or zero.
func (s *stage) hit(ctx context.Context, role string, index int, signal unix.Signal) (time.Time, error) {
	processes, err := s.node.Processes(ctx)
	if err != nil {
		return time.Time{}, err
	}
	i := slices.IndexFunc(processes, func(p wire.Process) bool { return p.Role == role && p.Index == index })
	if i < 0 {
		return time.Time{}, fmt.Errorf("the node lists no %s %d", role, index)
	}
	began := time.Now()
	s.inject(began, "%s %d is %s", role, index, signalWords[signal])
	if err := s.node.Signal(ctx, processes[i].PID, signal); err != nil {
		return time.Time{}, err
	}
	s.seen.blows = append(s.seen.blows, blow{began: began, landed: time.Now()})
	return s.awaitMilestone(ctx, replaced(processes[i].PID)), nil
}

// mend ends the fault at a time, unless that is zero.
func (s *stage) mend(at time.Time, text string) {
	if s.seen.contained = at; !at.IsZero() {
		s.watch.reach(recovered, at, text)
	}
}

func (s *stage) kill(ctx context.Context) error   { return s.hitWorker(ctx, unix.SIGKILL) }
func (s *stage) freeze(ctx context.Context) error { return s.hitWorker(ctx, unix.SIGSTOP) }

// hitWorker takes the worker that is in most shards.
func (s *stage) hitWorker(ctx context.Context, signal unix.Signal) error {
	if err := s.populate(ctx); err != nil {
		return err
	}
	tenants := make([]int, rig.Workers)
	for _, shard := range s.shards {
		for _, worker := range shard {
			tenants[worker]++
		}
	}
	worker := slices.Index(tenants, slices.Max(tenants))
	s.expose(worker)
	if err := s.begin(ctx, s.newcomers()...); err != nil {
		return err
	}
	at, err := s.hit(ctx, "worker", worker, signal)
	s.mend(at, "")
	return err
}

func (s *stage) ingressDown(ctx context.Context) error {
	if err := s.populate(ctx); err != nil {
		return err
	}
	if err := s.begin(ctx, s.newcomers()...); err != nil {
		return err
	}
	at, err := s.hit(ctx, "ingress", 0, unix.SIGKILL)
	if err != nil || at.IsZero() {
		return err
	}
	if err := rig.Pause(ctx, s.Duration/4); err != nil {
		return err
	}
	at, err = s.hit(ctx, "ingress", 1, unix.SIGSTOP)
	s.mend(at, "")
	return err
}

func (s *stage) nodeDown(ctx context.Context) error {
	if err := s.populate(ctx); err != nil {
		return err
	}
	if err := s.begin(ctx, s.newcomers()...); err != nil {
		return err
	}
	began := time.Now()
	s.inject(began, "the supervisor and all workers of %s are frozen (SIGSTOP)", s.node.Name)
	// The supervisor goes first, so that the list stays true.
	if err := s.node.Signal(ctx, s.node.PID, unix.SIGSTOP); err != nil {
		return err
	}
	processes, err := s.node.Processes(ctx)
	if err != nil {
		return err
	}
	for _, p := range processes {
		if p.PID > 0 && slices.Contains([]string{"worker", "spare", "cell"}, p.Role) {
			if err := s.node.Signal(ctx, p.PID, unix.SIGSTOP); err != nil {
				return err
			}
		}
	}
	landed := time.Now()
	s.seen.blows = append(s.seen.blows, blow{began: began, landed: landed})
	await(ctx, func() bool {
		served := s.load.Samples().Where(func(sample rig.Sample) bool { return sample.Fresh && sample.Opened.After(landed) && !sample.Failed() })
		if len(served) > 0 {
			s.watch.note(served[0].Done, "new connections to it are served by "+s.fleet.Nodes[1].Name)
		}
		return len(served) > 0
	})
	if err := rig.Pause(ctx, time.Until(landed.Add(s.Duration))); err != nil {
		return err
	}
	// The thaw must not be what saves a connection that has been waiting.
	end := time.Now()
	await(ctx, func() bool { return !s.load.Connecting(landed, end) })
	s.watch.note(time.Now(), s.node.Name+" is thawed (SIGCONT)")
	s.node.Thaw()
	s.awaitOwnClients(ctx)
	return nil
}

// awaitOwnClients waits until the thawed node has answered a keep-alive client, and is whole.
func (s *stage) awaitOwnClients(ctx context.Context) {
	since := time.Now()
	served := func() bool {
		return s.load.Samples().Since(since).Where(func(sample rig.Sample) bool { return !sample.Fresh && sample.Edge == s.node.Edge }).Served() > 0
	}
	if await(ctx, served) && s.fleet.AwaitWhole(ctx) == nil {
		s.mend(time.Now(), s.node.Name+" serves its own connections again")
	}
}

func (s *stage) controlDown(ctx context.Context) error {
	const dormant, latecomer = "dormant", "latecomer"
	if err := s.populate(ctx, s.fleet.Tenant(dormant)); err != nil {
		return err
	}
	if err := s.begin(ctx, s.newcomers()...); err != nil {
		return err
	}
	s.inject(time.Now(), "control is killed (SIGKILL)")
	s.fleet.Control.Kill()
	if s.servedEverywhere(ctx, dormant) {
		s.watch.reach(loaded, time.Now(), "both nodes serve a tenant that nobody had asked for yet")
	}
	if err := rig.Pause(ctx, time.Until(s.seen.struck.Add(s.Duration))); err != nil {
		return err
	}
	if err := s.fleet.Control.Start(ctx); err != nil {
		return err
	}
	s.watch.note(time.Now(), "control is started again")
	limited, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	if err := s.fleet.Apply(limited, s.fleet.Tenant(latecomer)); err != nil {
		s.watch.note(time.Now(), "a new tenant did not go live: "+err.Error())
	} else if await(ctx, func() bool { return s.servedEverywhere(ctx, latecomer) }) {
		s.mend(time.Now(), "a new tenant is live on both nodes")
	}
	return nil
}

func (s *stage) servedEverywhere(ctx context.Context, tenant string) bool {
	return !slices.ContainsFunc(s.fleet.Nodes, func(node *rig.Server) bool { return s.visitor(node, tenant).Once(ctx).Failed() })
}
