//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// idleWithin is how long dormant waits for idle tenants' sandboxes to end.
const idleWithin = 3 * time.Minute

// dormant measures a node on which every tenant has a script of its own, and few are in use.
func (l *lab) dormant(ctx context.Context) error {
	if l.Scripted < 2*l.Bystanders {
		return fmt.Errorf("--scripted is %d; it must be twice --bystanders or more", l.Scripted)
	}
	origin, err := rig.StartOrigin()
	if err != nil {
		return err
	}
	defer origin.Close()
	s, err := l.startRun(ctx, "dormant", origin.Address)
	if err != nil {
		return err
	}
	results := newTable(comma(l.Scripted)+" tenants, each with a 2 KB script of its own", []string{"bulkhead"})
	defer results.print()
	return s.blame(l.wake(ctx, s, func(r row, cell string) { results.record(r, "bulkhead", cell) }))
}

func (l *lab) wake(ctx context.Context, s *server, record func(row, string)) error {
	documents := make([]string, l.Scripted)
	for i := range documents {
		documents[i] = scripted(member(i), s.Origin, fmt.Sprintf("const tenant = %d;\n%s", i, script("usual")), "fail")
	}
	began := time.Now()
	if err := s.apply(ctx, documents...); err != nil {
		return err
	}
	record(row{title: "`apply` of them all, with each script checked and tasted"}, duration(time.Since(began).Seconds()))
	weigh := func(title, reach string) error {
		cell, err := s.sandboxMemory(ctx)
		record(row{"Memory (PSS), " + title, reach}, cell)
		return err
	}
	if err := s.settle(ctx, l.Cap); err != nil {
		return err
	}
	if err := weigh("none active", ""); err != nil {
		return err
	}
	var first []float64
	active := l.random().Perm(l.Scripted)[:l.Bystanders]
	for _, i := range active {
		took, err := s.visit(ctx, member(i))
		if first = append(first, took); err != nil {
			return err
		}
		if err := rig.Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	record(row{"A cold tenant's first request, whole: median, worst", "20 ms"}, spread(first))
	// New connections reach both workers of a shard.
	for began = time.Now(); time.Since(began) < l.Steady; {
		if err := inParallel(ctx, len(active), 8, func(n int) error { _, err := s.visit(ctx, member(active[n])); return err }); err != nil {
			return err
		}
	}
	if err := weigh(comma(len(active))+" active", "follows those"); err != nil {
		return err
	}
	if err := rig.Await(ctx, idleWithin, func() error {
		found, err := s.sandboxes(ctx)
		if slices.ContainsFunc(found, func(p wire.Process) bool { return p.Tenant != "" }) {
			return errors.New("an idle tenant still has a sandbox")
		}
		return err
	}); err != nil {
		return err
	}
	if err := weigh("once those have fallen idle", ""); err != nil {
		return err
	}
	return s.untroubled(ctx)
}

// visit returns the time of a request on a new connection, in which the script must run.
func (s *server) visit(ctx context.Context, t tenant) (float64, error) {
	began := time.Now()
	conn, err := s.dial(ctx, overHTTP, t)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	_, err = conn.expect(ctx, "/", crowdedHeader, true)
	return time.Since(began).Seconds(), err
}

// sandboxMemory describes the node's memory, and its sandboxes' part.
func (s *server) sandboxMemory(ctx context.Context) (string, error) {
	found, err := s.sandboxes(ctx)
	if err != nil {
		return "", err
	}
	var pids []int
	for _, p := range found {
		pids = append(pids, p.PID)
	}
	var all, theirs float64
	for _, pid := range s.tree() {
		size, _ := pss(pid) // one that has just ended holds nothing
		if all += size; slices.Contains(pids, pid) {
			theirs += size
		}
	}
	return fmt.Sprintf("%s, with %s in %d sandboxes", mebibytes(all), mebibytes(theirs), len(pids)), nil
}
