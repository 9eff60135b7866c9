//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/sandbox"
)

const (
	runawayClients = 16
	runawayEvery   = 100 * time.Millisecond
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
		for _, name := range []string{kind, kind + "-idle", kind + "-busy"} {
			documents = append(documents, scripted(uncertified(name), origin.Address, script("runaway"), "continue"))
		}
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
	reach := fmt.Sprint(sandbox.DefaultTimeout + 10*time.Millisecond)
	if err := s.settle(ctx, l.Cap); err != nil {
		return err
	}
	stops, err := s.timeRunaways(ctx, uncertified(kind+"-idle"), kind)
	if err != nil {
		return err
	}
	record(row{"Stopped after, on an idle node: median, worst", reach}, spread(stops))
	load, err := rig.StartLoad(ctx, clients)
	if err != nil {
		return err
	}
	defer load.Abandon()
	// The culprit's clients are as busy before as during, so only the script differs.
	during := func(length time.Duration, paths ...string) (began time.Time, own rig.Samples, err error) {
		culprits := make([]rig.Client, runawayClients)
		for i := range culprits {
			culprits[i] = rig.Client{Edge: s.edge(), Hosts: []string{uncertified(kind).Host}, Path: paths[i%len(paths)], Every: runawayEvery}
		}
		began = time.Now()
		theirs, err := rig.StartLoad(ctx, culprits)
		if err != nil {
			return began, nil, err
		}
		err = rig.Pause(ctx, length)
		return began, theirs.Stop(), err
	}
	warming, _, err := during(onset+l.Steady, "/")
	if err != nil {
		return err
	}
	calm := time.Now()
	// Half of them ask for something harmless, so that not every run fails.
	began, own, err := during(l.Steady, "/"+kind, "/")
	if err != nil {
		return err
	}
	ended := time.Now()
	if stops, err = s.timeRunaways(ctx, uncertified(kind+"-busy"), kind); err != nil {
		return err
	}
	seen := load.Stop()
	showFailures(seen)
	quiet, provoked := seen.Since(warming.Add(onset)).Before(calm), seen.Since(began).Before(ended)
	record(row{"The same, beside the bystanders", reach}, spread(stops))
	record(row{"Provoked: its own failed requests", "0"}, failedOf(own))
	record(row{"Bystanders' failed requests", "0"}, failedOf(seen.Since(warming.Add(onset))))
	for _, p := range []int{90, 99} {
		before, after := quiet.Percentile(p).Seconds(), provoked.Percentile(p).Seconds()
		record(row{fmt.Sprintf("Their p%d: quiet, provoked", p), "2×"}, fmt.Sprintf("%s, %s: %.2f×", duration(before), duration(after), after/before))
	}
	return nil
}

func (s *server) timeRunaways(ctx context.Context, t tenant, kind string) ([]float64, error) {
	conn, err := s.dial(ctx, overHTTP, t)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stops := make([]float64, runawayRepeats)
	for i := 0; i < len(stops) && err == nil; i++ {
		if stops[i], err = provoke(ctx, conn, kind); err == nil {
			err = rig.Pause(ctx, runawayEvery)
		}
	}
	return stops, err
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
