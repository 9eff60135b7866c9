//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill"
	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// workers leaves out HAProxy and Caddy, which are one process.
func (l *lab) workers(ctx context.Context) error {
	proxies := slices.DeleteFunc(slices.Clone(l.Proxies), func(name string) bool { return name != "bulkhead" && name != "nginx" })
	tenants, err := l.ca.tenants(ctx, "load", l.Bystanders)
	if err != nil {
		return err
	}
	origin, err := rig.StartOrigin()
	if err != nil {
		return err
	}
	defer origin.Close()
	repeats := min(l.Repeats, slowRepeats)
	results := newTable(fmt.Sprintf("One worker of %d is killed, or frozen for 3 s, %d times each", rig.Workers, repeats), proxies)
	defer results.print()
	for _, name := range proxies {
		s, err := l.startSharded(ctx, name, rig.Workers, origin, tenants)
		if err != nil {
			return err
		}
		for _, blow := range []struct {
			title, failed, wait string
			signal              unix.Signal
			hold                time.Duration
		}{
			{"Killed", "those in flight", "250 ms", unix.SIGKILL, time.Second},
			{"Frozen", "its own connections", "1.5 s", unix.SIGSTOP, 3 * time.Second},
		} {
			seen, err := s.hitWorkers(ctx, blow.signal, blow.hold, repeats)
			if err != nil {
				return s.blame(err)
			}
			fresh := seen.Where(func(r rig.Sample) bool { return r.Fresh })
			kept := seen.Where(func(r rig.Sample) bool { return !r.Fresh })
			results.record(row{blow.title + ": failed keep-alive requests", blow.failed}, name, failedOf(kept))
			results.record(row{blow.title + ": their longest wait", blow.wait}, name, percentile(kept, 100))
			results.record(row{blow.title + ": failed new connections", blow.failed}, name, failedOf(fresh))
			results.record(row{blow.title + ": their longest wait ", "250 ms"}, name, percentile(fresh, 100))
		}
		s.kill()
	}
	return nil
}

// hitWorkers signals another worker each time, under load.
func (s *server) hitWorkers(ctx context.Context, signal unix.Signal, hold time.Duration, times int) (rig.Samples, error) {
	hosts := hostsOf(s.Tenants)
	load, err := rig.StartLoad(ctx, append(rig.Bystanders([]rig.Edge{s.edge()}, s.roots, hosts, bystanderRate), rig.Newcomers(s.edge(), s.roots, hosts)...))
	if err != nil {
		return nil, err
	}
	defer load.Abandon()
	for i := range times {
		// The odd part keeps the blows out of step with the clients.
		if err := rig.Pause(ctx, margin/2+time.Duration(i)*37*time.Millisecond); err != nil {
			return nil, err
		}
		pid, err := s.worker(ctx, i)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(unix.Kill(pid, signal), rig.Pause(ctx, hold)); err != nil {
			return nil, err
		}
		if slices.Contains(s.tree(), pid) {
			signalAll([]int{pid}, unix.SIGCONT)
		}
	}
	return load.Stop(), nil
}

func (s *server) worker(ctx context.Context, index int) (int, error) {
	if children := descendants(s.pid); s.name == "nginx" && index < len(children) {
		return children[index], nil
	}
	node, err := s.node(ctx)
	if i := slices.IndexFunc(node.Processes, func(p wire.Process) bool { return p.Role == "worker" && p.Index == index && p.PID > 0 }); i >= 0 {
		return node.Processes[i].PID, nil
	}
	return 0, errors.Join(fmt.Errorf("it has no worker %d", index), err)
}

// outages gives the figures of the drills that have nothing to compare with.
func (l *lab) outages(ctx context.Context) error {
	names, repeats := []string{"ingress-down", "node-down"}, min(l.Repeats, slowRepeats)
	results := newTable(fmt.Sprintf("An ingress is killed and one frozen; all workers and the supervisor of one node of two are frozen: %d drills of each", repeats), names)
	defer results.print()
	for _, name := range names {
		d, _, _ := drill.Find(name)
		var fresh, kept tally
		var freshWait, keptWait drill.Millis
		for range repeats {
			report, err := d.Run(ctx, drill.Options{Binary: l.Binary, Tenants: l.Bystanders, Rate: bystanderRate, Duration: 2 * time.Second})
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if !report.Passed {
				return fmt.Errorf("%s broke a guarantee: %+v", name, report.Guarantees)
			}
			for _, group := range report.Groups {
				sum, wait := &kept, &keptWait
				if group.Name == drill.NewConnections {
					sum, wait = &fresh, &freshWait
				}
				for _, phase := range group.Phases {
					sum.failed, sum.all, *wait = sum.failed+phase.Failed, sum.all+phase.Requests, max(*wait, phase.Worst)
				}
			}
		}
		results.record(row{"Failed new connections", "those not yet passed on; 0"}, name, fresh.String())
		results.record(row{title: "… their longest wait"}, name, freshWait.String())
		results.record(row{title: "Failed keep-alive requests"}, name, kept.String())
		results.record(row{title: "… their longest wait "}, name, keptWait.String())
	}
	return nil
}
