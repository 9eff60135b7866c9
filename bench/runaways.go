//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	runawayClients = 16
	runawayRepeats = 20
	killEvery      = 250 * time.Millisecond
)

// runawayKinds are the paths of scripts/runaway.js.
var runawayKinds = []string{"loop", "allocate", "recurse", "regexp", "builtin"}

// runaways measures scripts that do not end, and sandboxes that do.
func (l *lab) runaways(ctx context.Context) error {
	origin, err := rig.StartOrigin()
	if err != nil {
		return err
	}
	defer origin.Close()
	s, err := l.startRun(ctx, "runaways", origin.Address)
	if err != nil {
		return err
	}
	bystanders, err := l.ca.tenants(ctx, "load", l.Bystanders)
	if err != nil {
		return err
	}
	var documents []string
	for _, kind := range runawayKinds {
		documents = append(documents, scripted(uncertified(kind), origin.Address, script("runaway"), "continue"))
	}
	// A run that fails shows as a failed request only under fail.
	strict := map[string]bool{}
	for i, t := range bystanders {
		strict[t.Name] = i%2 == 0
		documents = append(documents, scripted(t, origin.Address, script("light"), []string{"fail", "continue"}[i%2]))
	}
	if err := s.apply(ctx, documents...); err != nil {
		return s.blame(err)
	}
	clients := rig.Bystanders([]rig.Edge{s.edge()}, s.roots, hostsOf(bystanders), bystanderRate)
	results := newTable(fmt.Sprintf("A script that does not end, with a timeout of %v, beside %d tenants with actions", sandbox.DefaultTimeout, l.Bystanders), runawayKinds)
	for _, kind := range runawayKinds {
		if err = l.runaway(ctx, s, kind, clients, func(r row, cell string) { results.record(r, kind, cell) }); err != nil {
			break
		}
	}
	if results.print(); err == nil {
		err = l.killSandboxes(ctx, s, clients, strict)
	}
	return s.blame(errors.Join(err, s.unconvicted(ctx)))
}

// provoke asks for a runaway after a request that succeeds, so the breaker stays closed,
// and returns how much longer it took than that one's successor.
func provoke(ctx context.Context, conn *connection, kind string) (float64, error) {
	if _, err := conn.expect(ctx, "/", nil, true); err != nil {
		return 0, err
	}
	usual, err := conn.expect(ctx, "/", nil, true)
	if err != nil {
		return 0, err
	}
	stopped, err := conn.expect(ctx, "/"+kind, nil, false)
	return stopped - usual, err
}

func (l *lab) runaway(ctx context.Context, s *server, kind string, clients []rig.Client, record func(row, string)) error {
	load, err := rig.StartLoad(ctx, clients)
	if err != nil {
		return err
	}
	defer load.Abandon()
	if err := rig.Pause(ctx, onset+l.Steady); err != nil {
		return err
	}
	began := time.Now()
	conn, err := s.dial(ctx, overHTTP, uncertified(kind))
	if err != nil {
		return err
	}
	defer conn.Close()
	stops := make([]float64, runawayRepeats)
	for i := 0; i < len(stops) && err == nil; i++ {
		if stops[i], err = provoke(ctx, conn, kind); err == nil {
			err = rig.Pause(ctx, 100*time.Millisecond)
		}
	}
	if err != nil {
		return err
	}
	record(row{"Stopped after: median, worst", fmt.Sprint(sandbox.DefaultTimeout + 10*time.Millisecond)}, spread(stops))

	flooded := time.Now()
	served, err := l.floodWithRunaways(ctx, s, kind)
	seen := load.Stop()
	if err != nil {
		return err
	}
	showFailures(seen)
	quiet, during := seen.Since(began.Add(-l.Steady)).Before(began), seen.Since(flooded)
	record(row{fmt.Sprintf("%d clients provoke it: its requests served", runawayClients), "all"}, "all "+comma(served))
	record(row{"Bystanders' failed requests", "0"}, failedOf(seen.Since(began)))
	record(row{title: "Bystanders' p99, quiet"}, percentile(quiet, 99))
	record(row{title: "Bystanders' p99, provoked"}, percentile(during, 99))
	record(row{"Ratio", "2×"}, fmt.Sprintf("%.2f×", during.Percentile(99).Seconds()/quiet.Percentile(99).Seconds()))
	return nil
}

// floodWithRunaways makes every other request harmless, so that the breaker is not the only defence.
func (l *lab) floodWithRunaways(ctx context.Context, s *server, kind string) (int, error) {
	var served atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(l.Steady)
	for range runawayClients {
		group.Go(func() error {
			for time.Now().Before(end) {
				conn, err := s.dial(ctx, overHTTP, uncertified(kind))
				if err != nil {
					return err
				}
				for _, target := range []string{"/" + kind, "/"} {
					if err == nil && !conn.closing {
						_, _, err = conn.timed(ctx, target, nil)
						served.Add(1)
					}
				}
				if conn.Close(); err != nil {
					return err
				}
				if err := rig.Pause(ctx, 20*time.Millisecond); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return int(served.Load()), err
}

func (l *lab) killSandboxes(ctx context.Context, s *server, clients []rig.Client, strict map[string]bool) error {
	columns := []string{fmt.Sprintf("one every %v", killEvery), "all at once"}
	results := newTable("Sandboxes are killed under load, on a node with no peer", columns)
	defer results.print()
	random := l.random()
	for column, title := range columns {
		load, err := rig.StartLoad(ctx, clients)
		if err != nil {
			return err
		}
		defer load.Abandon()
		if err := rig.Pause(ctx, onset); err != nil {
			return err
		}
		began, kills, pause := time.Now(), 0, []time.Duration{killEvery, l.Steady}[column]
		for time.Since(began) < l.Steady {
			found, err := s.sandboxes(ctx)
			if err != nil || len(found) == 0 {
				return errors.Join(err, errors.New("no sandbox was found"))
			}
			if column == 0 {
				found = found[random.IntN(len(found)):][:1]
			}
			own := s.tree()
			for _, p := range found {
				if slices.Contains(own, p.PID) && unix.Kill(p.PID, unix.SIGKILL) == nil {
					kills++
				}
			}
			if err := rig.Pause(ctx, pause); err != nil {
				return err
			}
		}
		seen := load.Stop().Since(began)
		results.record(row{title: "Kills"}, title, comma(kills))
		results.record(row{"Failed requests, `on_error: continue`", "0"}, title, failedOf(seen.Where(func(s rig.Sample) bool { return !strict[s.Tenant] })))
		results.record(row{title: "Failed requests, `on_error: fail`"}, title, failedOf(seen.Where(func(s rig.Sample) bool { return strict[s.Tenant] })))
		results.record(row{title: "The longest wait"}, title, percentile(seen, 100))
	}
	return nil
}
