//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// aftermath is how long an attack goes on after the quarantine.
const aftermath = 500 * time.Millisecond

// arena is a fleet whose bystanders are under load, and that meets culprits.
type arena struct {
	*rig.Fleet
	bystanders []string
	load       *rig.Load
	// blamed holds every tenant that an incident has named so far.
	blamed map[string]bool
}

// inArena calls use with a fleet that has no tenants yet.
func (l *lab) inArena(ctx context.Context, nodes int, use func(*arena) error) error {
	fleet, err := rig.Start(ctx, rig.Plan{Binary: l.Binary, Nodes: nodes})
	if err != nil {
		return err
	}
	a := &arena{Fleet: fleet, bystanders: rig.Names("tenant", l.Bystanders), blamed: map[string]bool{}}
	if err = use(a); a.load != nil {
		a.load.Abandon()
	}
	if err != nil {
		log := fleet.Nodes[0].Log()
		err = fmt.Errorf("%w\nthe output of %s ends:\n%s", err, fleet.Nodes[0].Name, log[max(0, len(log)-2000):])
	}
	return errors.Join(err, fleet.Close())
}

func (a *arena) clients() []rig.Client {
	var edges []rig.Edge
	for _, node := range a.Nodes {
		edges = append(edges, node.Edge)
	}
	return rig.Bystanders(edges, a.Roots, rig.Hosts(a.bystanders), bystanderRate)
}

// open makes tenants live, and starts clients.
func (a *arena) open(ctx context.Context, tenants []rig.Document, clients []rig.Client) (err error) {
	if err := a.Apply(ctx, tenants...); err != nil {
		return err
	}
	if err := a.AwaitLayers(ctx, a.bystanders[0]); err != nil {
		return err
	}
	if a.load, err = rig.StartLoad(ctx, clients); err != nil {
		return err
	}
	return rig.Pause(ctx, margin)
}

// withFaults returns the bystanders, and culprits that take the faults in turn.
func (a *arena) withFaults(culprits []string, faults ...string) []rig.Document {
	tenants := a.Tenants(a.bystanders)
	for i, name := range culprits {
		tenants = append(tenants, a.Tenant(name).WithFault(faults[i%len(faults)]))
	}
	return tenants
}

// hear notes whom the nodes blame, and reports whether any still investigates. A node
// keeps only its latest incidents, so each run ends with this.
func (a *arena) hear(ctx context.Context) (investigating bool, err error) {
	for _, node := range a.Nodes {
		incidents, err := node.Incidents(ctx)
		if err != nil {
			return false, err
		}
		for _, incident := range incidents {
			if investigating = investigating || incident.State == wire.Investigating; rig.Blames(incident) {
				a.blamed[incident.Tenant] = true
			}
		}
	}
	return investigating, nil
}

// hearAll waits until every investigation has ended.
func (a *arena) hearAll(ctx context.Context) error {
	return rig.Await(ctx, 2*rig.Patience, func() error {
		if investigating, err := a.hear(ctx); err != nil || investigating {
			return errors.Join(errors.New("an incident is still being investigated"), err)
		}
		return nil
	})
}

// wronged counts the blamed that are not culprits.
func (a *arena) wronged(culprits []string) string {
	wronged := slices.DeleteFunc(slices.Sorted(maps.Keys(a.blamed)), func(name string) bool { return slices.Contains(culprits, name) })
	if len(wronged) > 0 {
		progress("wrongly blamed: %v", wronged)
	}
	return comma(len(wronged))
}

// acquit releases a culprit, and waits until the fleet is whole. First its healthy route
// must answer: requests that were still queued for its cell would be a second attack.
func (a *arena) acquit(ctx context.Context, culprit string) error {
	visitor := rig.Newcomers(a.Nodes[0].Edge, a.Roots, rig.Hosts([]string{culprit}))[0]
	err := rig.Await(ctx, rig.Patience, func() error {
		if seen := visitor.Once(ctx); seen.Failed() {
			return fmt.Errorf("the healthy route of %s fails: %s", culprit, seen.Failure)
		}
		return nil
	})
	if err := errors.Join(err, a.Command(ctx, "release", culprit)); err != nil {
		return err
	}
	err = rig.Await(ctx, rig.Patience, func() error {
		for _, node := range a.Nodes {
			if place, err := node.Where(ctx, culprit); err != nil || place.Quarantined {
				return errors.Join(fmt.Errorf("%s has not released %s", node.Name, culprit), err)
			}
		}
		_, err := a.hear(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return a.AwaitWhole(ctx)
}

// convict attacks each culprit in turn, on one node, and sets a column.
func (a *arena) convict(ctx context.Context, results *table, column, target string, culprits []string, attack func(string) rig.Attack) error {
	var times []float64
	var windows [][3]time.Time // the attack began; the quarantine; the attack ended
	for _, culprit := range culprits {
		attacker, err := a.Arm(attack(culprit))
		if err != nil {
			return err
		}
		began, err := attacker.Begin()
		if err != nil {
			return err
		}
		held, err := a.Nodes[0].AwaitQuarantine(ctx, culprit)
		if err := errors.Join(err, rig.Pause(ctx, aftermath)); err != nil {
			return err
		}
		attacker.Stop()
		times, windows = append(times, held.Sub(began).Seconds()), append(windows, [3]time.Time{began, held, time.Now()})
		progress("%s: %s was quarantined after %s", column, culprit, duration(held.Sub(began).Seconds()))
		if err := a.acquit(ctx, culprit); err != nil {
			return err
		}
	}
	if err := a.hearAll(ctx); err != nil {
		return err
	}
	var before, after, between rig.Samples
	for _, r := range a.load.Stop() {
		switch i := slices.IndexFunc(windows, func(w [3]time.Time) bool { return r.Done.After(w[0]) && r.Due.Before(w[2]) }); {
		case i < 0:
			between = append(between, r)
		case r.Due.Before(windows[i][1]):
			before = append(before, r)
		default:
			after = append(after, r)
		}
	}
	showFailures(slices.Concat(after, between))
	results.record(row{"Time to quarantine: median, worst", target}, column, spread(times))
	results.record(row{"Other tenants ever blamed", "0"}, column, a.wronged(culprits))
	results.record(row{title: "Bystanders' failed requests until then"}, column, failedOf(before))
	results.record(row{"… and after it", "0"}, column, failedOf(after))
	results.record(row{"… and between runs, across `release`", "0"}, column, failedOf(between))
	return nil
}

func (l *lab) quarantine(ctx context.Context) (err error) {
	results := newTable(fmt.Sprintf("A route's fault, sent again and again: %d runs of each", l.Runs), l.Faults)
	defer results.print()
	culprits := rig.Names("culprit", l.Runs)
	for _, fault := range l.Faults {
		err = errors.Join(err, l.inArena(ctx, 0, func(a *arena) error {
			if err := a.open(ctx, a.withFaults(culprits, fault), a.clients()); err != nil {
				return err
			}
			return a.convict(ctx, results, fault, "1 s; spin 2 s; hang, leak 3 s", culprits, func(culprit string) rig.Attack {
				return rig.FaultAttack(a.Nodes[0].Edge, culprit, fault)
			})
		}))
	}
	return err
}

func (l *lab) wildcard(ctx context.Context) error {
	const fault = "crash"
	results := newTable(fmt.Sprintf("One wildcard certificate, and connections that are reused across tenants: %d runs", l.Runs), []string{fault})
	defer results.print()
	pair, err := rig.NewPair(rig.Wildcard)
	if err != nil {
		return err
	}
	culprits := rig.Names("culprit", l.Runs)
	return l.inArena(ctx, 0, func(a *arena) error {
		a.Roots.AppendCertsFromPEM(pair.Cert)
		tenants, clients, hosts := a.withFaults(culprits, fault), a.clients(), rig.Hosts(a.bystanders)
		for _, t := range tenants {
			t.WithPair(pair)
		}
		for i := range clients {
			clients[i].Protocol = []rig.Protocol{rig.HTTP1TLS, rig.HTTP2}[i%2]
			clients[i].Hosts = []string{hosts[i], hosts[(i+1)%len(hosts)], hosts[(i+2)%len(hosts)]}
		}
		if err := a.open(ctx, tenants, clients); err != nil {
			return err
		}
		return a.convict(ctx, results, fault, "1 s", culprits, func(culprit string) rig.Attack {
			// Each connection is made to a bystander, and asks it first.
			attack := rig.FaultAttack(a.Nodes[0].Edge, culprit, fault)
			attack.Protocol, attack.Hosts, attack.Every = rig.HTTP2, []string{hosts[0], rig.Host(culprit)}, attack.Every/2
			return attack
		})
	})
}
