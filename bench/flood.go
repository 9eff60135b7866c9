//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

const (
	// bystanderRate is the requests that each bystander sends in a second.
	bystanderRate = 10
	// onset is the first part of a flood, and also how long the quiet before it is measured.
	onset = 3 * time.Second
)

func failedOf(samples rig.Samples) string {
	return tally{len(samples.Failures()), len(samples)}.String()
}

func percentile(samples rig.Samples, p int) string { return duration(samples.Percentile(p).Seconds()) }

// showFailures prints the first few.
func showFailures(samples rig.Samples) {
	failures := samples.Failures()
	for _, s := range failures[:min(len(failures), failuresShown)] {
		progress("%s: %s: %s", s.Sent.Format("15:04:05.000"), s.Tenant, s.Failure)
	}
}

func (s *server) edge() rig.Edge { return rig.Edge{HTTP: s.HTTP, HTTPS: s.HTTPS} }

func hostsOf(tenants []tenant) []string {
	hosts := make([]string, len(tenants))
	for i, t := range tenants {
		hosts[i] = t.Host
	}
	return hosts
}

// startSharded starts Bulkhead with the workers that its drills have, or a peer with so many.
func (l *lab) startSharded(ctx context.Context, name string, workers int, origin *rig.Origin, tenants []tenant, prefix ...string) (*server, error) {
	s, err := l.newServer(name, origin.Address, tenants...)
	if err != nil {
		return nil, err
	}
	s.Workers, s.flags = workers, []string{"--workers", strconv.Itoa(rig.Workers)}
	if err := s.launch(ctx, l.Cap, prefix...); err != nil {
		return nil, err
	}
	return s, s.blame(s.settle(ctx, idleSettle))
}

func (l *lab) flood(ctx context.Context) (err error) {
	proxyCore, loadCore, err := twoCores()
	if err != nil {
		return err
	}
	bystanders, err := l.ca.tenants(ctx, "load", l.Bystanders)
	if err != nil {
		return err
	}
	flooded := l.ca.name("flooded", "flooded.bench.example")
	pair, err := rig.CostlyPair(flooded.Host)
	if err := errors.Join(err, os.WriteFile(flooded.Cert, pair.Cert, 0o600), os.WriteFile(flooded.Key, pair.Key, 0o600)); err != nil {
		return err
	}
	origin, err := rig.StartOrigin()
	if err != nil {
		return err
	}
	defer origin.Close()
	unpin, err := pinSelf(ctx, loadCore[len(loadCore)-1])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unpin()) }()

	results := newTable("64 clients flood one tenant with RSA-4096 handshakes, on an edge of one core", l.Proxies)
	defer results.print()
	for _, name := range l.Proxies {
		// On one core, more workers would only make each of nginx's turns longer.
		s, err := l.startSharded(ctx, name, 1, origin, slices.Concat([]tenant{flooded}, bystanders), proxyCore...)
		if err != nil {
			return err
		}
		err = l.floodOne(ctx, s, results)
		if s.kill(); err != nil {
			return s.blame(err)
		}
	}
	return nil
}

func (l *lab) floodOne(ctx context.Context, s *server, results *table) (err error) {
	yard, err := rig.NewYard(l.Binary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, yard.Close()) }()
	attacker, err := yard.Arm(rig.FloodAttack(s.edge(), s.Tenants[0].Host))
	if err != nil {
		return err
	}
	load, err := rig.StartLoad(ctx, rig.Bystanders([]rig.Edge{s.edge()}, s.roots, hostsOf(s.Tenants[1:]), bystanderRate))
	if err != nil {
		return err
	}
	defer load.Abandon()
	if err := rig.Pause(ctx, onset); err != nil {
		return err
	}
	began, err := attacker.Begin()
	if err := errors.Join(err, rig.Pause(ctx, onset)); err != nil {
		return err
	}
	settled := time.Now()
	used, err := s.cpuDuring(func() error { return rig.Pause(ctx, l.Steady) })
	if err != nil {
		return err
	}
	ended := time.Now()
	// The flood goes on until the last bystander has its answer.
	seen := load.Stop()
	handshakes := attacker.Stop().Where(func(h rig.Sample) bool { return h.Done.After(settled) && h.Done.Before(ended) }).Served()
	showFailures(seen)
	results.record(row{"Bystanders' failed requests", "0"}, s.name, failedOf(seen.Since(began)))
	results.record(row{title: "Their p99, quiet"}, s.name, percentile(seen.Before(began), 99))
	results.record(row{"… in the first 3 s", "50 ms"}, s.name, percentile(seen.Since(began).Before(settled), 99))
	results.record(row{"… steady", "2× quiet, or +2 ms"}, s.name, percentile(seen.Since(settled), 99))
	results.record(row{title: "The flooder's handshakes a second, steady"}, s.name, fmt.Sprintf("%.0f", float64(handshakes)/ended.Sub(settled).Seconds()))
	results.record(row{"The core in use, steady", "all of it"}, s.name, fmt.Sprintf("%.0f%%", 100*used.Seconds()/ended.Sub(settled).Seconds()))
	return nil
}

// pinSelf keeps this process, and what it starts, to one core.
func pinSelf(ctx context.Context, core string) (undo func() error, err error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return nil, err
	}
	pin := func(cores string) (err error) {
		// A thread that starts meanwhile may be missed once.
		for range 2 {
			_, err = output(context.WithoutCancel(ctx), "taskset", "-a", "-p", "-c", cores, strconv.Itoa(os.Getpid()))
		}
		return err
	}
	return func() error { return pin(strings.TrimSpace(procField(string(status), "Cpus_allowed_list"))) }, pin(core)
}
