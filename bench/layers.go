//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// heldAt returns when each node was first seen to hold a tenant in quarantine.
func (a *arena) heldAt(ctx context.Context, tenant string) ([]time.Time, error) {
	times := make([]time.Time, len(a.Nodes))
	err := inParallel(ctx, len(times), len(times), func(i int) (err error) {
		times[i], err = a.Nodes[i].AwaitQuarantine(ctx, tenant)
		return err
	})
	return times, err
}

func (l *lab) verdicts(ctx context.Context) error {
	const fault = "crash"
	results := newTable(fmt.Sprintf("A culprit attacks one node of %d: %d runs", l.Layers, l.Runs), []string{fault})
	defer results.print()
	culprits := rig.Names("culprit", l.Runs)
	return l.inArena(ctx, l.Layers, func(a *arena) error {
		if err := a.open(ctx, a.withFaults(culprits, fault), a.clients()); err != nil {
			return err
		}
		var lags []float64
		for _, culprit := range culprits {
			attacker, err := a.Arm(rig.FaultAttack(a.Nodes[0].Edge, culprit, fault))
			if err != nil {
				return err
			}
			if _, err := attacker.Begin(); err != nil {
				return err
			}
			times, err := a.heldAt(ctx, culprit)
			if attacker.Stop(); err != nil {
				return err
			}
			lags = append(lags, slices.MaxFunc(times, time.Time.Compare).Sub(slices.MinFunc(times, time.Time.Compare)).Seconds())
			if err := a.acquit(ctx, culprit); err != nil {
				return err
			}
		}
		if err := a.hearAll(ctx); err != nil {
			return err
		}
		elsewhere := a.load.Stop().Where(func(r rig.Sample) bool { return r.Edge != a.Nodes[0].Edge })
		results.record(row{"From its verdict to the last node's: median, worst", "250 ms"}, fault, spread(lags))
		results.record(row{"Other tenants ever blamed", "0"}, fault, a.wronged(culprits))
		results.record(row{"Failed requests on the other nodes", "0"}, fault, failedOf(elsewhere))
		return nil
	})
}

// wanderEvery is the pace of the clients that go from tenant to tenant.
const wanderEvery = 20 * time.Millisecond

func (l *lab) culprits(ctx context.Context) error {
	const column = "bulkhead"
	results := newTable(fmt.Sprintf("Three culprits at once, among %s tenants on %d layers", comma(l.Population), l.Layers), []string{column})
	defer results.print()
	culprits, crowd := rig.Names("culprit", 3), rig.Names("crowd", l.Population-l.Bystanders)
	return l.inArena(ctx, l.Layers, func(a *arena) error {
		clients := a.clients()
		for i, node := range a.Nodes {
			share := crowd[i*len(crowd)/l.Layers : (i+1)*len(crowd)/l.Layers]
			clients = append(clients, rig.Client{Edge: node.Edge, Hosts: rig.Hosts(share), Path: "/", Every: wanderEvery})
		}
		if err := a.open(ctx, append(a.withFaults(culprits, l.Faults...), a.Tenants(crowd)...), clients); err != nil {
			return err
		}
		began, err := a.besiege(culprits, l.Faults)
		if err != nil {
			return err
		}
		held := make([]time.Time, len(culprits))
		err = inParallel(ctx, len(held), len(held), func(i int) error {
			times, err := a.heldAt(ctx, culprits[i])
			held[i] = slices.MaxFunc(times, time.Time.Compare)
			return err
		})
		if err := errors.Join(err, rig.Pause(ctx, l.Steady)); err != nil {
			return err
		}
		seen, last := a.load.Stop().Since(began), slices.MaxFunc(held, time.Time.Compare)
		if err := a.hearAll(ctx); err != nil {
			return err
		}
		named := slices.DeleteFunc(slices.Clone(culprits), func(name string) bool { return !a.blamed[name] })
		results.record(row{"Culprits named", "3"}, column, comma(len(named)))
		results.record(row{"Other tenants ever blamed", "0"}, column, a.wronged(culprits))
		for i, at := range held {
			title := fmt.Sprintf("Until every node holds %s (%s)", culprits[i], l.Faults[i%len(l.Faults)])
			results.record(row{title: title}, column, duration(at.Sub(began).Seconds()))
		}
		showFailures(seen.Since(last))
		results.record(row{title: "Bystanders' failed requests until then"}, column, failedOf(seen.Before(last)))
		results.record(row{"… and after it", "0"}, column, failedOf(seen.Since(last)))
		return nil
	})
}

// besiege attacks each culprit on every node at once, until the fleet is closed.
func (a *arena) besiege(culprits, faults []string) (began time.Time, err error) {
	var attackers []*rig.Attacker
	for i, culprit := range culprits {
		for _, node := range a.Nodes {
			attacker, err := a.Arm(rig.FaultAttack(node.Edge, culprit, faults[i%len(faults)]))
			if err != nil {
				return began, err
			}
			attackers = append(attackers, attacker)
		}
	}
	began = time.Now()
	for _, attacker := range attackers {
		if _, err := attacker.Begin(); err != nil {
			return began, err
		}
	}
	return began, nil
}
