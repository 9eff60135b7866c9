//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

func (l *lab) idle(ctx context.Context) error {
	columns, window := []string{"run", "node", "node with a peer"}, 2*l.Steady
	results := newTable(fmt.Sprintf("An idle node with %d tenants loaded, over %v", l.Bystanders, window), columns)
	defer results.print()
	for nodes, column := range columns {
		err := l.inArena(ctx, nodes, func(a *arena) error {
			clients := rig.Bystanders([]rig.Edge{a.Nodes[0].Edge}, a.Roots, rig.Hosts(a.bystanders), bystanderRate)
			if err := a.open(ctx, a.Tenants(a.bystanders), clients); err != nil {
				return err
			}
			a.load.Stop()
			node := &process{pid: a.Nodes[0].PID, exited: a.Nodes[0].Exited}
			if err := node.settle(ctx, idleSettle); err != nil {
				return err
			}
			used, err := node.cpuDuring(func() error { return rig.Pause(ctx, window) })
			if err == nil {
				results.record(row{"CPU of all its processes, in parts of a core", "1%"}, column, fmt.Sprintf("%.2f%%", 100*used.Seconds()/window.Seconds()))
				results.set(row{title: "Processes"}, column, comma(len(node.tree())))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// quiet is the cpu section's method, with another Bulkhead in nginx's place.
func (l *lab) quiet(ctx context.Context) error {
	if l.Baseline == "" {
		progress("quiet is left out; give --baseline the Bulkhead binary to compare with")
		return nil
	}
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	local, err := l.ca.localhost()
	if err != nil {
		return err
	}
	origin, err := l.startNginxOrigin(ctx, local, loadCore)
	if err != nil {
		return err
	}
	columns := []string{"bulkhead", "baseline", "ratio: median (least to most)"}
	var servers []*server
	for i, binary := range []string{l.Binary, l.Baseline} {
		s, err := l.newServer("bulkhead", origin, local)
		if err != nil {
			return err
		}
		s.label, s.binary = columns[i], binary
		if err := s.launch(ctx, l.Cap, proxyCore...); err != nil {
			return err
		}
		servers = append(servers, s)
	}
	results := newTable(fmt.Sprintf("CPU for a 1 KiB response beside the baseline's: medians of %d rounds of %d s", l.Rounds, l.Turn), columns)
	defer results.print()
	for _, c := range cpuCases {
		if !l.wants(c.name) {
			continue
		}
		costs, err := l.cpuRounds(ctx, loadCore, servers, c, l.Turn)
		if err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
		r, each := row{c.title, "1.03×"}, ratios(costs[columns[0]], costs[columns[1]])
		for name, cost := range costs {
			results.set(r, name, fmt.Sprintf("%.2f µs", median(cost)))
		}
		results.set(r, columns[2], fmt.Sprintf("%.3f× (%.3f to %.3f)", median(each), slices.Min(each), slices.Max(each)))
	}
	return nil
}
