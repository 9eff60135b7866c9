//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// shardConnections are held open together, so that ingress gives some to each worker of a shard.
	shardConnections = 16
	// relapseWatch outlasts the 5 s after which crash_later would strike again.
	relapseWatch = 6 * time.Second
)

// shieldRun is one node's recovery from crash_later. The first tenant has the fault.
type shieldRun struct {
	*lab
	control, node *server
	tenants       []tenant
	shard         []int
}

func (l *lab) shield(ctx context.Context) error {
	origin := startGoOrigin(0)
	defer origin.Close()
	tenants, err := l.ca.tenants(ctx, "load", loadedTenants)
	if err != nil {
		return err
	}
	var (
		times              []float64
		seen               traffic
		restarts, reverted int
	)
	for range min(l.Repeats, slowRepeats) {
		r := shieldRun{lab: l, tenants: tenants}
		if err := r.start(ctx, origin.Listener.Addr().String()); err != nil {
			return err
		}
		load, err := r.node.underLoad(ctx, tenants, func() error {
			took, err := r.crashAndRecover(ctx)
			times = append(times, took.Seconds())
			return err
		})
		if err != nil {
			return r.node.blame(err)
		}
		for _, t := range tenants[1:] {
			if err := r.node.serves(ctx, 2, t); err != nil {
				progress("%v", err)
				reverted++
			}
		}
		crashes, err := r.node.workerRestarts(ctx)
		if err != nil {
			return r.node.blame(err)
		}
		progress("recovered in %s, with %d worker restarts", duration(times[len(times)-1]), crashes)
		seen, restarts = append(seen, load...), restarts+crashes
		r.node.kill()
	}
	const column = "crash_later"
	results := newTable(fmt.Sprintf("The local shield, with control dead, %d times", len(times)), []string{column})
	results.set(row{"First crash to the earlier version on the whole shard: median, worst", "3 s"}, column, spread(times))
	results.set(row{"Bystanders wrongly reverted", "0"}, column, tally{reverted, len(times) * len(tenants[1:])}.String())
	results.set(row{title: "Worker restarts"}, column, comma(restarts))
	seen.record(results, column, tenants[0], "")
	results.print()
	return nil
}

// start leaves every tenant at edition 2, so that each has an earlier one to lose it to.
func (r *shieldRun) start(ctx context.Context, origin string) (err error) {
	if r.control, err = r.newRole("control", origin, "control"); err != nil {
		return err
	}
	if err := r.boot(ctx, r.control); err != nil {
		return err
	}
	nodes, err := r.join(ctx, r.control, []int{0}, "--allow-faults")
	if err != nil {
		return err
	}
	r.node = nodes[0]
	for _, edition := range []int{1, 2} {
		if err := r.control.applyEdition(ctx, edition, r.tenants...); err != nil {
			return r.control.blame(err)
		}
	}
	for i, t := range r.tenants {
		where, err := call[wire.Placement](ctx, r.node, "GET", "/v1/where/"+t.Host, nil)
		switch {
		case err != nil:
			return r.node.blame(err)
		case i == 0:
			r.shard = where.Layers[0].Workers
		case slices.ContainsFunc(where.Layers[0].Workers, func(index int) bool { return slices.Contains(r.shard, index) }):
			return nil
		}
	}
	return errors.New("by chance no bystander shares a worker with the tenant; run it again")
}

// crashAndRecover returns the time from the first crash until the shard serves edition 2 again.
func (r *shieldRun) crashAndRecover(ctx context.Context) (time.Duration, error) {
	subject := r.tenants[0]
	processes, err := r.node.awaitWhole(ctx, r.Cap)
	if err != nil {
		return 0, err
	}
	workers := slices.DeleteFunc(processes, func(p wire.Process) bool { return p.Role != "worker" || !slices.Contains(r.shard, p.Index) })
	if err := r.control.apply(ctx, subject.at(r.control.Origin, 3).with("fault", "crash_later").String()); err != nil {
		return 0, err
	}
	r.control.kill()
	if err := r.node.serves(ctx, 3, subject); err != nil {
		return 0, err
	}
	for start := time.Now(); !slices.ContainsFunc(workers, hasEnded); {
		if err := rig.Pause(ctx, 2*time.Millisecond); err != nil || time.Since(start) > r.Cap {
			return 0, errors.Join(err, errors.New("no worker crashed"))
		}
	}
	crashed := time.Now()
	if err := r.node.await(ctx, r.Cap, r.shardIsBack); err != nil {
		return 0, err
	}
	took := time.Since(crashed)
	return took, r.staysBack(ctx)
}

// shardIsBack fails unless the shard's workers all run, and serve edition 2.
func (r *shieldRun) shardIsBack(ctx context.Context) error {
	if err := r.node.serves(ctx, 2, r.tenants[0]); err != nil {
		return err
	}
	node, err := r.node.node(ctx)
	if err != nil {
		return err
	}
	for _, p := range node.Processes {
		if p.Role == "worker" && slices.Contains(r.shard, p.Index) && p.State != "running" {
			return fmt.Errorf("worker %d is %s", p.Index, p.State)
		}
	}
	conns := make([]*connection, shardConnections)
	for i := range conns {
		if conns[i], err = r.node.dial(ctx, overHTTP, r.tenants[0]); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	return inParallel(ctx, len(conns), len(conns), func(i int) error {
		got, err := conns[i].read(ctx, editionPath)
		if err == nil && got != editionText(2) {
			err = fmt.Errorf("a worker of the shard answers %q", got)
		}
		return err
	})
}

// staysBack fails if the crashes go on, or the node does not say what it did.
func (r *shieldRun) staysBack(ctx context.Context) error {
	before, err := r.node.workerRestarts(ctx)
	if err = errors.Join(err, rig.Pause(ctx, relapseWatch), r.shardIsBack(ctx)); err != nil {
		return err
	}
	if after, err := r.node.workerRestarts(ctx); err != nil || after != before {
		return errors.Join(err, fmt.Errorf("worker restarts went from %d to %d after the revert", before, after))
	}
	node, err := r.node.node(ctx)
	if err == nil && !strings.Contains(strings.Join(node.Notices, "\n"), r.tenants[0].Name) {
		err = fmt.Errorf("the node's notices do not name the tenant: %q", node.Notices)
	}
	return err
}
